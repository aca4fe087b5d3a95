package main

import "testing"

func TestOnlyTheServiceBehindADependencyComesBack(t *testing.T) {
	if testing.Short() {
		t.Skip("runs for 15 s")
	}
	plain, shared := compare()
	if last := seconds - 1; plain[last] > 10 || shared[last] < 90 {
		t.Errorf("percentages served in each second:\nplain  %v\nshared %v", plain, shared)
	}
}
