package grpcretry_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/hedge"
)

func hedged() grpc.DialOption {
	return unary(policy, grpcretry.WithHedge(hedge.New(hedge.WithDelay(20*ms))))
}

func TestOnlyWhatIsSafeIsHedged(t *testing.T) {
	slow, refuse := after(time.Second, echo), fail(errNotThere)
	for name, c := range map[string]struct {
		method  string
		option  grpc.CallOption
		replies []reply // one for each request that must arrive
		code    codes.Code
		took    time.Duration
	}{
		"quick":                         {get, grpc.EmptyCallOption{}, []reply{echo}, codes.OK, 0},
		"idempotent":                    {put, grpc.EmptyCallOption{}, []reply{slow, echo}, codes.OK, 20 * ms},
		"undeclared":                    {charge, grpc.EmptyCallOption{}, []reply{slow}, codes.OK, time.Second},
		"allowed":                       {charge, grpcretry.AllowResend(), []reply{slow, echo}, codes.OK, 20 * ms},
		"the first wins":                {get, grpc.EmptyCallOption{}, []reply{slow, hang}, codes.OK, time.Second},
		"the hedge fails":               {get, grpc.EmptyCallOption{}, []reply{slow, fail(errDown)}, codes.OK, time.Second},
		"a read's hedge is refused":     {get, grpc.EmptyCallOption{}, []reply{slow, refuse}, codes.NotFound, 20 * ms},
		"a write's hedge is refused":    {put, grpc.EmptyCallOption{}, []reply{slow, refuse}, codes.OK, time.Second},
		"a write's first is refused":    {put, grpc.EmptyCallOption{}, []reply{after(30*ms, refuse), slow}, codes.OK, 1020 * ms},
		"both fail, and a retry serves": {get, grpc.EmptyCallOption{}, []reply{after(30*ms, fail(errDown)), fail(errDown), echo}, codes.OK, 40 * ms},
	} {
		bubble(t, name, func(t *testing.T) {
			s, began := serve(t, c.replies...), time.Now()
			assert.Equal(t, c.code, status.Code(invoke(t.Context(), s.dial(t, hedged()), c.method, c.option)))
			assert.Equal(t, c.took, time.Since(began))
			assert.EqualValues(t, len(c.replies), s.requests.Load())
		})
	}
}

func TestTheCallerGetsOnlyTheWinnersMetadata(t *testing.T) {
	for winner, replies := range map[string][]reply{
		"first": {tagged("first", after(time.Second, echo)), tagged("hedge", hang)},
		"hedge": {tagged("first", hang), tagged("hedge", echo)},
	} {
		bubble(t, winner, func(t *testing.T) {
			var header, trailer metadata.MD
			var from peer.Peer
			conn := serve(t, replies...).dial(t, hedged())
			require.NoError(t, invoke(t.Context(), conn, get, grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from)))
			assert.Equal(t, []string{winner}, header["tag"])
			assert.Equal(t, []string{winner}, trailer["tag"])
			assert.NotNil(t, from.Addr)
		})
	}
}

func TestEachMethodLearnsItsOwnDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, func(stream grpc.ServerStream, request string) error {
			if method, _ := grpc.MethodFromServerStream(stream); method == put {
				return after(time.Second, echo)(stream, request)
			}
			return echo(stream, request)
		})
		conn := s.dial(t, unary(policy, grpcretry.WithHedge(hedge.New())))
		for range 100 {
			require.NoError(t, invoke(t.Context(), conn, get))
		}
		require.NoError(t, invoke(t.Context(), conn, put))
		assert.EqualValues(t, 101, s.requests.Load())
	})
}

func TestATargetThatIsDownGetsNoHedge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, append(slices.Repeat([]reply{fail(errDown)}, 50), after(time.Second, echo))...)
		conn := s.dial(t, hedged())
		for range 50 {
			require.Error(t, invoke(t.Context(), conn, charge))
		}
		require.NoError(t, invoke(t.Context(), conn, get))
		assert.EqualValues(t, 51, s.requests.Load())
	})
}

func TestAHedgeNeedsAFreeSlot(t *testing.T) {
	for _, slots := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			s, limited := serve(t, after(time.Second, echo)), policy.WithDependency(retry.NewDependency("shop", retry.MaxInFlight(slots)))
			require.NoError(t, invoke(t.Context(), s.dial(t, hedged()), get, grpcretry.UsePolicy(limited)))
			assert.EqualValues(t, slots, s.requests.Load())
		})
	}
}
