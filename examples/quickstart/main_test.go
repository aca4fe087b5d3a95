package main

import "testing"

func TestBothCallsGetPastTheFailures(t *testing.T) {
	if err := run(t.Context()); err != nil {
		t.Fatal(err)
	}
}
