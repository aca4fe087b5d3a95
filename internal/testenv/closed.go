package testenv

import (
	"net"
	"testing"
)

// ClosedURL returns a loopback URL that refuses connections until the test ends.
// A closed server's port would not do, as the next server may be given it. This
// one is kept by the client's end of a connection.
func ClosedURL(tb testing.TB) string {
	tb.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	conn, err := new(net.Dialer).DialContext(tb.Context(), "tcp", listener.Addr().String())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = conn.Close() })
	return "http://" + conn.LocalAddr().String()
}
