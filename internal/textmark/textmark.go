// Package textmark keeps a request that is not safe to resend permanent where
// only its error's text survives. When http.Client.Timeout fires, the client
// replaces its transport's error with a timeout that quotes it.
package textmark

import "strings"

// Unsafe is in the text of the error of such a request.
const Unsafe = "not safe to resend"

// IsUnsafeTimeout reports whether err, which wraps nothing, is a timeout that quotes such an error.
func IsUnsafeTimeout(err error) bool {
	_, isTimeout := err.(interface{ Timeout() bool })
	return isTimeout && strings.Contains(err.Error(), "("+Unsafe+": ")
}
