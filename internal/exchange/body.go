package exchange

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
)

// ErrTooLarge is the error of [ReadBody] for a body above its limit.
var ErrTooLarge = errors.New("response too large")

// ReadBody reads and closes resp's body. limit applies after decompression.
func ReadBody(resp *http.Response, limit int64) ([]byte, error) {
	defer resp.Body.Close()
	if resp.Body == http.NoBody || resp.Request != nil && resp.Request.Method == http.MethodHead {
		return nil, nil
	}
	if resp.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	// A declared length is only a claim, so it reserves a bounded amount.
	const leastRoom, mostReserved = 512, 16 << 20
	room := int64(leastRoom)
	if resp.ContentLength > 0 {
		room = min(resp.ContentLength, mostReserved) + 1 // one more, to see the end
	}
	data := make([]byte, 0, room)
	for {
		n, err := resp.Body.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch size := int64(len(data)); {
		case size > limit:
			return nil, tooLarge(limit)
		case err == io.EOF:
			return data, nil
		case err != nil:
			return nil, err
		case len(data) == cap(data):
			data = slices.Grow(data, int(min(size, limit-size))+1)
		}
	}
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: its body is over the limit of %d bytes", ErrTooLarge, limit)
}
