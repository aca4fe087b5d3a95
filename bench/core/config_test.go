package core_test

import (
	"encoding/json"
	"testing"

	"github.com/retry/retry"
)

// BenchmarkConfig times the way from JSON to a policy.
func BenchmarkConfig(b *testing.B) {
	for _, c := range [][2]string{{"string", `"attempts=5 delay=200ms multiplier=2"`}, {"object", `{"attempts":5,"delay":"200ms","multiplier":2}`}} {
		alone(b, "from_a_JSON_"+c[0], func() error {
			var config retry.Config
			if err := json.Unmarshal([]byte(c[1]), &config); err != nil {
				return err
			}
			_, err := config.Policy()
			return err
		})
	}
}
