package camunda

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/rules"
)

// The policies for the worker's own requests: for those that carry work, and for those that the
// expiry of a lock makes up for.
var (
	persistently = retry.New(rules.Always(), backoff.Exponential(20*time.Millisecond, 3*time.Second).EqualJitter())
	briefly      = persistently.Only(rules.MaxAttempts(7).And(rules.If(isPassing))).WithAttemptTimeout(requestTimeout)
)

// isPassing reports whether an error of a request that runs none of the model's code is the engine's fault.
func isPassing(err error) bool {
	return enginerest.KindOf(err) == enginerest.Unavailable || answer(err).Status >= http.StatusInternalServerError
}

const (
	// Ten wrong passwords lock a user out for good, so logins are few, and their pauses double. They outlast the
	// engine's longest temporary lock-out, of a minute; at the start, only its first two.
	maxLogins        = 6
	maxLoginsAtStart = 3
	loginPause       = 4 * time.Second
	// reminder is how often an outage is logged.
	reminder = time.Minute
)

// fetchHealth tells an outage from a mistake in the configuration, by the results of fetches.
type fetchHealth struct {
	url   string
	login login
	log   *slog.Logger

	reached      bool // the engine has answered a fetch, so the URL is right
	failedLogins int
	logged       time.Time // when the present outage was last logged
}

// classify marks the error of a fetch as permanent, unless it is worth waiting out.
func (h *fetchHealth) classify(err error) error {
	if err == nil {
		if !h.logged.IsZero() {
			h.log.Info("camunda: the engine is back", "url", h.url)
		}
		h.reached, h.failedLogins, h.logged = true, 0, time.Time{}
		return nil
	}
	kind := enginerest.KindOf(err)
	switch {
	case kind == enginerest.Unauthorized && h.reached && h.login == refreshingLogin:
		err = retry.After(err, loginPause)
	case kind == enginerest.Unauthorized:
		if h.failedLogins++; h.failedLogins >= h.maxLogins() {
			return h.mistake("the engine at %s did not accept the credentials", err)
		}
		err = retry.After(err, loginPause<<(h.failedLogins-1))
	case h.reached:
	case kind == enginerest.Misdirected || isWrongAddress(err):
		return h.mistake("found no engine's REST API at %s; check the URL, which usually ends in /engine-rest", err)
	case kind == enginerest.Forbidden, kind == enginerest.Refused && !isPassing(err):
		return h.mistake("the fetch from %s was refused; check the URL, the credentials and the topics' options", err)
	}
	if time.Since(h.logged) > reminder && !errors.Is(err, context.Canceled) {
		h.logged = time.Now()
		h.log.Warn("camunda: cannot fetch tasks, and will keep trying", "url", h.url, "error", errtext.Message(err))
	}
	return err
}

func (h *fetchHealth) maxLogins() int {
	switch {
	case h.reached:
		return maxLogins
	case h.login == passwordLogin:
		return maxLoginsAtStart
	}
	return 1
}

func (h *fetchHealth) mistake(format string, err error) error {
	return retry.Permanent(fmt.Errorf("camunda: "+format+": %w", h.url, err))
}

// answer returns the answer in err, which is zero if there was none.
func answer(err error) enginerest.Error {
	if e := (*enginerest.Error)(nil); errors.As(err, &e) {
		return *e
	}
	return enginerest.Error{}
}

// isWrongAddress leaves out a refused connection, which is also how an engine looks while it starts.
func isWrongAddress(err error) bool {
	var dns *net.DNSError
	var certificate *tls.CertificateVerificationError
	return errors.As(err, &dns) && dns.IsNotFound || errors.As(err, &certificate) || errors.Is(err, http.ErrSchemeMismatch)
}

// mayHaveArrived reports whether the engine may have acted on a request that failed.
func mayHaveArrived(err error) bool {
	var op *net.OpError
	unsent := errors.As(err, &op) && op.Op == "dial" || isWrongAddress(err) || errors.As(err, new(*enginerest.CredentialsError))
	return !unsent && answer(err).Type == "" && enginerest.KindOf(err) == enginerest.Unavailable
}
