package feign

import (
	"bytes"
	"encoding/json"
)

// A Codec encodes the bodies and decodes the results of a declarative client.
// It must be safe for concurrent use.
type Codec interface {
	// ContentType is sent as Content-Type with a body, and as Accept for a result.
	ContentType() string
	Marshal(value any) ([]byte, error)
	// Unmarshal decodes data into what the pointer result points to.
	Unmarshal(data []byte, result any) error
}

type jsonCodec struct{}

func (jsonCodec) ContentType() string               { return "application/json" }
func (jsonCodec) Marshal(value any) ([]byte, error) { return json.Marshal(value) }
func (jsonCodec) Unmarshal(data []byte, result any) error {
	return json.Unmarshal(withoutBOM(data), result)
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }
