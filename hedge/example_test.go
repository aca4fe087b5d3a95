package hedge_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/hedge"
)

func Example() {
	ctx, policy := context.Background(), retry.Default()
	var requests atomic.Int32
	fetch := func(ctx context.Context) (string, error) {
		if requests.Add(1) == 100 { // this one hangs
			<-ctx.Done()
			return "", ctx.Err()
		}
		return "Ada", nil
	}

	h := hedge.New() // one for each operation, kept for all its calls

	served := 0
	for range 100 {
		user, err := retry.DoValue(ctx, policy, hedge.Wrap(h, fetch))
		if err == nil && user == "Ada" {
			served++
		}
	}
	fmt.Println(served, "calls served")
	// Output: 100 calls served
}

func ExampleNew() {
	h := hedge.New(hedge.WithDelay(20*time.Millisecond), hedge.WithMaxHedges(2), hedge.WithExtraLoad(0.05))

	replicas := []string{"stuck", "stuck", "well"}
	var next atomic.Int32
	fmt.Println(hedge.Wrap(h, func(ctx context.Context) (string, error) {
		i := next.Add(1) - 1
		if replicas[i] == "stuck" {
			<-ctx.Done()
			return "", ctx.Err()
		}
		return fmt.Sprint("from replica ", i), nil
	})(context.Background()))
	// Output: from replica 2 <nil>
}
