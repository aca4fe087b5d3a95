package feign_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/hedge"
)

// A ledger counts the charges of each order, over several unreliable servers.
type ledger struct {
	mu      sync.Mutex
	random  *rand.Rand
	charges map[string]int
}

func (l *ledger) roll(n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.random.IntN(n)
}

// handler returns a server's, which knows only the keys that it has seen itself.
func (l *ledger) handler() http.HandlerFunc {
	seen := map[string]bool{}
	slow := func(http.ResponseWriter, *http.Request) { time.Sleep(3 * time.Millisecond) } // so that a hedge may start
	refusals := []http.HandlerFunc{reply(429, ""), reply(401, ""), func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
	}}
	endings := []http.HandlerFunc{ok, ok, slow, hangUp, unavailable, reply(303, "", "Location", "/receipt")}
	return func(w http.ResponseWriter, r *http.Request) {
		if n := l.roll(8); n < len(refusals) {
			refusals[n](w, r)
			return
		}
		l.mu.Lock()
		if key := r.Header.Get("Idempotency-Key"); r.Method == http.MethodPost && (key == "" || !seen[key]) {
			seen[key] = true
			l.charges[r.URL.Path[1:]]++
		}
		l.mu.Unlock()
		endings[l.roll(len(endings))](w, r)
	}
}

func TestNoCombinationChargesTwice(t *testing.T) {
	type shop struct {
		Charge func(context.Context, string, *string, item) error `feign:"POST /{order}" header:"Idempotency-Key: {key}"`
	}
	onEachProtocol(t, func(t *testing.T, p protocol) {
		for _, keys := range []string{"none", "own", "generated"} {
			t.Run(fmt.Sprint("keys=", keys), func(t *testing.T) {
				l := &ledger{random: rand.New(rand.NewPCG(1, 2)), charges: map[string]int{}}
				first, second := serve(t, p, l.handler()), serve(t, p, l.handler())
				first.Client().Transport.(*http.Transport).DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
					if l.roll(3) == 0 {
						return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
					}
					return new(net.Dialer).DialContext(ctx, network, addr)
				}
				options := []feign.Option{
					feign.WithFailover(second.URL), feign.WithHedge(hedge.New(hedge.WithDelay(time.Millisecond))),
					feign.WithPolicy(thrice.WithDependency(retry.NewDependency("shop", retry.MaxInFlight(4)))),
				}
				if keys == "generated" {
					options = append(options, feign.WithGeneratedKeys())
				}
				charged := 0
				for i := range 150 {
					api := declare[shop](t, first, options...) // a new one, which has not yet left a base URL
					order := strconv.Itoa(i)
					var key *string
					if keys == "own" {
						key = &order
					}
					err := thrice.Do(t.Context(), func(ctx context.Context) error { return api.Charge(ctx, order, key, item{i}) })

					l.mu.Lock()
					charges := l.charges[order]
					l.mu.Unlock()
					require.LessOrEqual(t, charges, 1, "%v", err)
					if !retry.IsPermanent(err) {
						require.Equal(t, err == nil, charges == 1, "%v", err)
					}
					charged += charges
				}
				assert.Positive(t, charged)
			})
		}
	})
}
