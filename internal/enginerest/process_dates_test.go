package enginerest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/enginerest"
)

var (
	moment = time.Date(2031, 2, 3, 4, 5, 6, 0, time.UTC)
	tokyo  = time.FixedZone("JST", 9*3600)
)

func TestAJavaPatternWritesAndReadsItsDates(t *testing.T) {
	for pattern, text := range map[string]string{
		"yyyy-MM-dd'T'HH:mm:ss.SSSZ":   "2031-02-03T04:05:06.000+0000",
		"yyyy-MM-dd'T'HH:mm:ss.SSSXXX": "2031-02-03T04:05:06.000Z",
		" yyyy-MM-dd'T'HH:mm:ss\r\n":   "2031-02-03T13:05:06",
		"yyyy-MM-dd'T'HH:mm:ss'Z'":     "2031-02-03T13:05:06Z",
		"dd.MM.yyyy HH:mm:ss,SSS":      "03.02.2031 13:05:06,000",
		"yyyyMMddHHmmss":               "20310203130506",
	} {
		format, err := enginerest.NewDateFormat(pattern, tokyo)
		require.NoError(t, err)
		assert.Equal(t, text, format.Format(moment))
		read, err := format.Parse(text)
		assert.NoError(t, err)
		assert.WithinDuration(t, moment, read, 0)
	}
}

func TestAPatternThatCannotHoldATimeIsRefused(t *testing.T) {
	for pattern, why := range map[string]string{
		"yyyy-MM-dd'T'HH:mm:ss":  "needs the time zone",
		"HH:mm:ss.dd.MM.yyyyZ":   "cannot be told apart",
		"yyyy-MM-dd":             "lacks HH",
		"":                       "lacks yyyy",
		"yyyy-MM-dd hh:mm:ssZ":   `"h" is not supported`,
		"yyyy-MM-ddTHH:mm:ssZ":   `"T" is not supported`,
		"2006-01-02T15:04:05Z07": "write Java's pattern",
	} {
		_, err := enginerest.NewDateFormat(pattern, nil)
		assert.ErrorContains(t, err, why)
	}
}

func FuzzADateFormatReadsWhatItWrites(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSZ")
	f.Add("dd.MM.yyyy_HH:mm:ss'Z'XXX")
	f.Fuzz(func(t *testing.T, pattern string) {
		if format, err := enginerest.NewDateFormat(pattern, tokyo); err == nil {
			read, err := format.Parse(format.Format(moment))
			require.NoError(t, err)
			require.WithinDuration(t, moment, read, 0)
		}
	})
}
