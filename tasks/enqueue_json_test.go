package tasks_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks"
)

func TestAFormSubmittedManyTimesAtOnceEnqueuesOneTask(t *testing.T) {
	sched := tasks.New(tasks.Memory())
	tasks.Register[int](sched, "count", nil)
	for form := range 100 {
		var stored atomic.Int64
		var submissions sync.WaitGroup
		for range 4 {
			submissions.Go(func() {
				info, err := sched.EnqueueJSONOnce(t.Context(), "count", []byte("1"), fmt.Sprint("form-", form), 0)
				if assert.NoError(t, err) && !info.Duplicate {
					stored.Add(1)
				}
			})
		}
		submissions.Wait()
		require.EqualValues(t, 1, stored.Load())
	}
	_, err := sched.EnqueueJSONOnce(t.Context(), "count", []byte("1"), "", 0)
	require.ErrorIs(t, err, tasks.ErrInvalid)
}

func ExampleScheduler_EnqueueJSONOnce() {
	ctx := context.Background()
	sched := tasks.New(tasks.Memory())
	tasks.Register[string](sched, "greet", nil)
	submit := func(repeat int64) int64 {
		info, _ := sched.EnqueueJSONOnce(ctx, "greet", []byte(`"Ada"`), "form-1", repeat)
		fmt.Println(info.State, "duplicate:", info.Duplicate)
		return info.ID
	}

	first := submit(0)
	_ = sched.Cancel(ctx, first)
	submit(0)     // the finished task still holds the key
	submit(first) // run it again
	submit(first) // but only once
	// Output:
	// waiting duplicate: false
	// canceled duplicate: true
	// waiting duplicate: false
	// waiting duplicate: true
}
