package camunda_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
)

// writeAndRead passes value through a task, and reads it as a T.
func writeAndRead[T any](b *testing.B, value any) {
	b.Helper()
	for b.Loop() {
		task, err := camunda.NewTask(camunda.Variables{"v": value})
		require.NoError(b, err)
		_, err = camunda.Var[T](task, "v")
		require.NoError(b, err)
	}
}

func BenchmarkWriteAndReadAListOfDoubles(b *testing.B) {
	atSizes(b, 100, func(b *testing.B, n int) {
		b.Helper()
		writeAndRead[[]float64](b, make([]float64, n))
	})
}

func BenchmarkWriteAndReadAnObjectOfDates(b *testing.B) {
	atSizes(b, 100, func(b *testing.B, n int) {
		b.Helper()
		dates := map[string]any{"dates": slices.Repeat([]json.Number{"1927857906789"}, n)}
		writeAndRead[struct{ Dates []time.Time }](b, camunda.Object{TypeName: "Calendar", Value: dates})
	})
}

// consentingEngine takes every request at once.
type consentingEngine struct{}

func (consentingEngine) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

func BenchmarkCorrelateMessagesWithNoEngine(b *testing.B) {
	client, err := camunda.NewClient("http://127.0.0.1", camunda.WithHTTPClient(&http.Client{Transport: consentingEngine{}}))
	require.NoError(b, err)
	message := camunda.Message{Name: "paid", BusinessKey: "A-1", Variables: camunda.Variables{"amount": 19.9}}
	atSizes(b, 10, func(b *testing.B, n int) {
		b.Helper()
		for b.Loop() {
			for range n {
				require.NoError(b, client.Correlate(b.Context(), message))
			}
		}
	})
}
