package e2e

import (
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/retry/retry"
)

var configFormats = map[string]struct {
	unmarshal func([]byte, any) error
	marshal   func(any) ([]byte, error)
	file      string
	mistakes  map[string]string
}{
	"YAML": {yaml.Unmarshal, yaml.Marshal, `
payments: &base
  attempts: 5 # the first one too
  delay: 200ms
  multiplier: 1.5
search: R2/PT1S
mail:
  <<: *base
  attempts: unlimited
`, map[string]string{
		"payments: {retries: 5}":               "unknown setting",
		"payments: {delay: 500}":               "no unit",
		"payments: {attempts: 1, attempts: 2}": "already defined",
		"payments: R3/P5M":                     "for minutes write PT5M",
		"payments: [PT1S, PT2S]":               "a string such as R3/PT5M or an object",
	}},
	"TOML": {toml.Unmarshal, toml.Marshal, `
search = "R2/PT1S"
mail = {attempts = "unlimited", delay = "200ms", multiplier = 1.5}

[payments]
attempts = 5 # the first one too
delay = "200ms"
multiplier = 1.5
`, map[string]string{
		"payments.retries = 5":    "unknown setting",
		"[payments]\ndelay = 500": "no unit",
		`payments = "R3/P5M"`:     "for minutes write PT5M",
		"payments = 5":            "a string such as R3/PT5M or an object",
	}},
}

func TestConfigReadsAndWritesYAMLAndTOML(t *testing.T) {
	type config struct{ Payments, Search, Mail, Absent retry.Config }
	describe := func(c config) (policies []string) {
		for _, each := range []retry.Config{c.Payments, c.Search, c.Mail, c.Absent} {
			policy, err := each.Policy()
			require.NoError(t, err)
			policies = append(policies, policy.String())
		}
		return policies
	}
	for name, format := range configFormats {
		t.Run(name, func(t *testing.T) {
			var read, again config
			require.NoError(t, format.unmarshal([]byte(format.file), &read))
			assert.Equal(t, []string{
				"up to 5 attempts, waiting 200ms growing 1.5x",
				"up to 3 attempts, waiting 1s",
				"always, with no bound on attempts or time, waiting 200ms growing 1.5x",
				retry.Default().String(),
			}, describe(read))

			written, err := format.marshal(read)
			require.NoError(t, err)
			require.NoError(t, format.unmarshal(written, &again), string(written))
			assert.Equal(t, []retry.Config{read.Payments, read.Search, read.Mail}, []retry.Config{again.Payments, again.Search, again.Mail})
			assert.Empty(t, again.Absent)

			for file, want := range format.mistakes {
				assert.ErrorContains(t, format.unmarshal([]byte(file), new(config)), want, file)
			}
		})
	}
}

func TestYAMLAndTOMLDoNotDecodeIntoAPolicy(t *testing.T) {
	before := retry.Default().String()
	for name, format := range configFormats {
		file := []byte(format.file)
		for _, policy := range []*retry.Policy{nil, retry.Default()} {
			assert.Error(t, format.unmarshal(file, &struct{ Payments *retry.Policy }{policy}), name)
			assert.ErrorContains(t, format.unmarshal(file, &struct{ Search *retry.Policy }{policy}), "retry.Config", name)
		}
		assert.Error(t, format.unmarshal(file, new(struct{ Payments retry.Policy })), name)
	}
	assert.Equal(t, before, retry.Default().String())
}
