// Package exchange judges one HTTP request and its answer: whether it may be
// sent again, when, and what may be said of it. Package feign and the Camunda
// HTTP connector wait in different ways, and both judge here.
package exchange

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// KeyHeader is the header in which generated idempotency keys go.
const KeyHeader = "Idempotency-Key"

var keyHeaders = [...]string{KeyHeader, "X-Idempotency-Key"}

// Key returns the header that holds h's idempotency key, and the key.
// Both are empty if it has none.
func Key(h http.Header) (header, key string) {
	for _, header := range keyHeaders {
		if values := h[header]; len(values) > 0 && strings.TrimSpace(values[0]) != "" {
			return header, values[0]
		}
	}
	return "", ""
}

// NewKey returns a random UUID (RFC 9562, version 4), the form that some APIs demand.
func NewKey() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// Idempotent reports whether HTTP or WebDAV defines method as idempotent.
func Idempotent(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete,
		"QUERY", "SEARCH", "REPORT", "PROPFIND", "PROPPATCH", "MKCOL", "MKCALENDAR", "COPY", "MOVE", "UNLOCK", "ACL", "LINK", "UNLINK":
		return true
	}
	return false
}

// Repeatable reports whether req does no more harm twice than once: its method
// is idempotent, or it has an idempotency key.
func Repeatable(req *http.Request) bool {
	if Idempotent(req.Method) {
		return true
	}
	_, key := Key(req.Header)
	return key != ""
}

// ErrInProgress is in every error that [InProgress] returns.
var ErrInProgress = errors.New("an earlier request with this idempotency key may be in progress, or may have been applied")

// InProgress marks a 409 that an earlier request with the same key may have caused.
func InProgress(conflict error) error { return fmt.Errorf("%w (%w)", conflict, ErrInProgress) }

// ReliesOnKey reports whether only its idempotency key makes req repeatable.
func ReliesOnKey(req *http.Request) bool { return !Idempotent(req.Method) && Repeatable(req) }

// KeyInUse reports whether a 409 itself says that the server is busy
// with the key: it asks for a wait, or its body speaks of idempotency.
func KeyInUse(header http.Header, body []byte) bool {
	return header.Get("Retry-After") != "" || bytes.Contains(bytes.ToLower(body), []byte("idempoten"))
}

// withoutBlankKeys keeps net/http from resending a request by itself, which it
// does on the mere presence of a key header.
func withoutBlankKeys(h http.Header) http.Header {
	for _, header := range keyHeaders {
		if _, present := h[header]; present {
			h = h.Clone()
			delete(h, header)
		}
	}
	return h
}
