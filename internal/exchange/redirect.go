package exchange

import (
	"fmt"
	"net/http"
)

const maxRedirects = 10

// RedirectCheck is the type of http.Client.CheckRedirect.
type RedirectCheck = func(req *http.Request, via []*http.Request) error

// CheckRedirect ends a redirect loop, and then asks the user's own check, if there is one.
func CheckRedirect(own RedirectCheck, req *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	case own != nil:
		return own(req, via)
	}
	return nil
}
