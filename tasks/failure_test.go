package tasks

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnErrorGroupDropsParticularsAndKeepsCauses(t *testing.T) {
	for message, want := range map[string]string{
		"order A-17: dial tcp 10.0.0.12:443: connection refused":        "order #: dial tcp #: connection refused",
		"user 3f2b8c1e-aaaa-4bbb-8ccc-abcdefabcdef not found":           "user # not found",
		"mail to ann.lee+x@example.com. Refused after 1.5s":             "mail to #. Refused after #",
		`GET "https://example.com/orders/503": 503 Service Unavailable`: `GET "https://example.com/orders/#": 503 Service Unavailable`,
		"order 404: HTTP 429":              "order #: HTTP 429",
		"duplicate key 7 (SQLSTATE 23505)": "duplicate key # (SQLSTATE 23505)",
		"\n first line\r\nsecond line":     "first line",
		" ":                                "(no message)",
	} {
		assert.Equal(t, want, errorGroup(message))
	}
}

func FuzzErrorGroup(f *testing.F) {
	f.Add("order 17: status 503\n")
	f.Add(strings.Repeat("é1 ", 400))
	f.Fuzz(func(t *testing.T, message string) {
		group := errorGroup(message)
		require.True(t, group != "" && utf8.ValidString(group), "%q", group)
		q, err := Filter{ErrorGroup: group}.query()
		require.NoError(t, err)
		require.Equal(t, group, q.ErrorGroup)
	})
}
