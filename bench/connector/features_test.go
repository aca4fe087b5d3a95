// Package connector_test times how a connector reads its inputs, without an engine.
package connector_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/camunda/connector"
)

type parameters struct {
	Amount float64        `json:"amount"`
	Text   string         `json:"text,omitempty"`
	Counts []int          `json:"counts,omitempty"`
	Limits map[string]int `json:"limits,omitempty"`
}

func atSizes(b *testing.B, name string, size int, value func(n int) any) {
	b.Helper()
	handler, err := connector.Handler(func(_ context.Context, in parameters) (parameters, error) { return in, nil })
	if err != nil {
		b.Fatal(err)
	}
	for _, n := range []int{size, 10 * size, 100 * size} {
		b.Run(fmt.Sprintf("%s=%d/by=retry", name, n), func(b *testing.B) {
			task, err := camunda.NewTask(camunda.Variables{"amount": "100", name: value(n)})
			for b.ReportAllocs(); err == nil && b.Loop(); {
				_, err = handler(context.Background(), task)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

func BenchmarkConnectorInputs(b *testing.B) {
	atSizes(b, "text", 40, func(n int) any { return strings.Repeat("x", n) })
	atSizes(b, "counts", 10, func(n int) any { return slices.Repeat([]string{"42"}, n) })
	atSizes(b, "limits", 10, func(n int) any {
		limits := map[string]string{}
		for i := range n {
			limits[strconv.Itoa(i)] = "42"
		}
		return limits
	})
}
