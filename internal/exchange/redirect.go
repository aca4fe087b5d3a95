package exchange

import (
	"errors"
	"fmt"
	"net/http"
)

const maxRedirects = 10

// These end a chain of redirects.
var (
	ErrBadLocation  = errors.New("the redirect's Location is not a well-formed URL")
	ErrRedirectLoop = fmt.Errorf("stopped after %d redirects", maxRedirects)
)

// RedirectCheck is the type of http.Client.CheckRedirect.
type RedirectCheck = func(req *http.Request, via []*http.Request) error

// CheckRedirect ends a redirect loop, and then asks the user's own check, if there is one.
func CheckRedirect(own RedirectCheck, req *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= maxRedirects:
		return ErrRedirectLoop
	case own != nil:
		return own(req, via)
	}
	return nil
}

// DeadEnd returns the error that http.Client would make of resp, the answer to
// req, if that is a redirect which it cannot follow. A transport must return
// that error itself if it is to mark it.
func DeadEnd(req *http.Request, resp *http.Response) error {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	default:
		return nil
	}
	location := resp.Header.Get("Location")
	if _, err := req.URL.Parse(location); err != nil {
		return ErrBadLocation
	}
	hops := 1
	for ; req != nil && req.Response != nil; req = req.Response.Request {
		hops++
	}
	if location != "" && hops >= maxRedirects {
		return ErrRedirectLoop
	}
	return nil
}
