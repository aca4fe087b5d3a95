// Package h2test is an HTTP/2 server that ends streams in ways that net/http's cannot be made to.
package h2test

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// An Ending is what the server does with a request that it has received whole.
type Ending int

// The endings. Only after Refused and GoAway is it safe to send a request again.
const (
	OK Ending = iota
	ProtocolError
	Refused
	GoAway
	HintsThenProtocolError // a 103 comes before the reset
)

// A Server gives its endings in turn, and then the last one for ever.
type Server struct {
	*httptest.Server
	// Requests counts those that it has received, and BodyBytes their bodies' bytes.
	Requests  atomic.Int32
	BodyBytes atomic.Int64
	endings   []Ending
}

// Start returns a server on loopback, which is closed with the test.
func Start(tb testing.TB, endings ...Ending) *Server {
	tb.Helper()
	s := &Server{Server: httptest.NewUnstartedServer(nil), endings: endings}
	s.EnableHTTP2 = true
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { s.serve(conn) },
	}
	s.StartTLS()
	tb.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// Frame types and flags (RFC 9113, section 6).
const (
	data, headers, resetStream, settings, goAway = 0, 1, 3, 4, 7
	endStream, ack, endHeaders                   = 1, 1, 4
)

func (s *Server) serve(conn *tls.Conn) {
	write := func(kind, flags byte, stream uint32, payload ...byte) {
		frame := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream)
		_, _ = conn.Write(append(frame, payload...))
	}
	_, _ = io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
	write(settings, 0, 0)
	for {
		var head [9]byte
		if _, err := io.ReadFull(conn, head[:]); err != nil {
			return
		}
		size, _ := io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head[:])>>8))
		kind, flags, stream := head[3], head[4], binary.BigEndian.Uint32(head[5:])
		if kind == data {
			s.BodyBytes.Add(size)
		}
		if kind == settings && flags&ack == 0 {
			write(settings, ack, 0)
		}
		if kind != data && kind != headers || flags&endStream == 0 {
			continue
		}
		switch s.endings[min(int(s.Requests.Add(1)), len(s.endings))-1] {
		case OK:
			write(headers, endStream|endHeaders, stream, 0x88) // ":status: 200"
		case HintsThenProtocolError:
			write(headers, endHeaders, stream, 0x08, 3, '1', '0', '3') // ":status: 103"
			fallthrough
		case ProtocolError:
			write(resetStream, 0, stream, 0, 0, 0, 1)
		case Refused:
			write(resetStream, 0, stream, 0, 0, 0, 7)
		case GoAway:
			write(goAway, 0, 0, append(binary.BigEndian.AppendUint32(nil, max(stream, 2)-2), 0, 0, 0, 0)...)
		}
	}
}
