// Package textmark keeps a request that is not safe to resend permanent where
// only its error's text survives. When http.Client.Timeout fires, the client
// replaces its transport's error with a timeout that quotes it.
package textmark

import (
	"reflect"
	"strings"
)

// Unsafe is in the text of the error of such a request.
const Unsafe = "not safe to resend"

// IsUnsafeTimeout reports whether err is http.Client's own timeout, and quotes
// such an error. No other type counts: its text may be a server's.
func IsUnsafeTimeout(err error) bool {
	if _, isTimeout := err.(interface{ Timeout() bool }); !isTimeout {
		return false
	}
	typ := reflect.TypeOf(err) // net/http does not export it
	return typ.Kind() == reflect.Pointer && typ.Elem().PkgPath() == "net/http" && strings.Contains(err.Error(), "("+Unsafe+": ")
}
