package retry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/internal/policytext"
)

// A Config is a policy in a program's configuration. It decodes from JSON, YAML,
// TOML, text or a flag: as a string that [Parse] reads, or as an object of
// Parse's settings.
//
//	{"payments": "R3/PT5M", "search": {"attempts": 5, "delay": "100ms"}}
//
// Decoding replaces the whole Config, and fails where Parse would, as for an
// unknown key. A Config encodes as what it read. The empty Config, as from ""
// or {}, stands for [Default].
//
// It is a map so that a library which calls none of its methods still hands
// every key to [Config.Policy], which checks them too.
type Config map[string]any

// configText is the one value, under the key "", of a Config read from a string.
type configText string

// Policy returns the policy that c describes.
func (c Config) Policy() (*Policy, error) {
	switch text, isText := c.text(); {
	case len(c) == 0 || isText && text == "":
		return Default(), nil
	case isText:
		return Parse(text)
	}
	return policyOf(policytext.FromPairs(c.pairs()))
}

func (c Config) text() (string, bool) {
	text, ok := c[""].(configText)
	return string(text), ok && len(c) == 1
}

// pairs returns c's settings in the order of their names.
func (c Config) pairs() (pairs []policytext.Pair) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		pair := policytext.Pair{Name: name}
		switch value := c[name].(type) {
		case nil:
		case float64:
			pair.Value = strconv.FormatFloat(value, 'f', -1, 64)
		default:
			pair.Value = fmt.Sprint(value)
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

// decode replaces c with a decoded string or object, if that is a policy.
func (c *Config) decode(value any) error {
	var next Config
	switch value := value.(type) {
	case string:
		next = Config{"": configText(value)}
	case map[string]any:
		next = value
	default:
		return fmt.Errorf("retry: a policy is a string such as R3/PT5M or an object of settings, and not %.40s", fmt.Sprint(value))
	}
	if _, err := next.Policy(); err != nil {
		return err
	}
	*c = next
	return nil
}

// encoded returns c as the string or the object that it was read from.
func (c Config) encoded() (any, error) {
	_, err := c.Policy()
	if text, ok := c.text(); ok {
		return text, err
	}
	object := maps.Clone(map[string]any(c))
	for name, value := range object {
		if d, ok := value.(time.Duration); ok { // JSON would drop its unit
			object[name] = d.String()
		}
	}
	return object, err
}

// String returns c as text that [Parse] reads, or "" if c is empty.
func (c Config) String() string {
	if text, ok := c.text(); ok {
		return text
	}
	return policytext.Join(c.pairs())
}

// Set implements [flag.Value].
func (c *Config) Set(text string) error { return c.decode(text) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Config) UnmarshalText(text []byte) error { return c.decode(string(text)) }

// MarshalText implements [encoding.TextMarshaler].
func (c Config) MarshalText() ([]byte, error) {
	_, err := c.Policy()
	return []byte(c.String()), err
}

// UnmarshalJSON implements [json.Unmarshaler]. As usual, null changes nothing.
func (c *Config) UnmarshalJSON(data []byte) error {
	if err := policytext.CheckSize(len(data)); err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil || value == nil {
		return err
	}
	if object, ok := value.(map[string]any); ok && countKeys(data) > len(object) {
		return errors.New("retry: a setting is given twice; keep one")
	}
	return c.decode(value)
}

// countKeys counts the keys of a valid JSON object, repeats included.
func countKeys(object []byte) (n int) {
	d := json.NewDecoder(bytes.NewReader(object))
	for _, _ = d.Token(); d.More(); n++ {
		_, _ = d.Token()
		_ = d.Decode(new(json.RawMessage))
	}
	return n
}

// MarshalJSON implements [json.Marshaler].
func (c Config) MarshalJSON() ([]byte, error) {
	value, err := c.encoded()
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// UnmarshalYAML is called by go.yaml.in/yaml and libraries like it.
func (c *Config) UnmarshalYAML(unmarshal func(any) error) error {
	var object map[string]any
	if unmarshal(&object) == nil {
		return c.decode(object)
	}
	var value any
	if err := unmarshal(&value); err != nil {
		return err
	}
	return c.decode(value)
}

// MarshalYAML is called by go.yaml.in/yaml and libraries like it.
func (c Config) MarshalYAML() (any, error) { return c.encoded() }

// UnmarshalTOML is called by github.com/BurntSushi/toml.
func (c *Config) UnmarshalTOML(value any) error { return c.decode(value) }

// MarshalTOML is called by github.com/BurntSushi/toml.
func (c Config) MarshalTOML() ([]byte, error) {
	// TOML spells strings and numbers as JSON does, and only a table differently.
	value, err := c.encoded()
	object, isObject := value.(map[string]any)
	if !isObject || err != nil {
		return c.MarshalJSON()
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(object)) {
		key, _ := json.Marshal(name)
		value, _ := json.Marshal(object[name])
		items = append(items, fmt.Sprintf("%s = %s", key, value))
	}
	return []byte("{" + strings.Join(items, ", ") + "}"), nil
}

var errPolicyDecoded = errors.New("retry: a Policy may be shared, so nothing decodes into one; decode into a retry.Config, and call its Policy method")

// UnmarshalText always fails. Without it, a decoder would leave a policy that
// ignores its input and never retries. Decode into a [Config].
func (*Policy) UnmarshalText([]byte) error { return errPolicyDecoded }

// UnmarshalYAML always fails, as [Policy.UnmarshalText] does.
func (*Policy) UnmarshalYAML(func(any) error) error { return errPolicyDecoded }
