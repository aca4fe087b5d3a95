package main

import (
	"context"
	"fmt"
)

func Example() {
	if err := run(context.Background(), false); err != nil {
		fmt.Println(err)
	}
	// Output:
	// An http.Client gets a todo:
	//   attempt 1 failed; waiting 100ms
	//   attempt 2 failed; waiting 200ms
	//   200 OK {"id":1,"userId":1,"title":"Buy milk"}
	// A declarative client gets it, and waits as its tag says:
	//   attempt 1 failed; waiting 500ms
	//   attempt 2 failed; waiting 2s
	//   attempt 3 failed; waiting 8s
	//   attempt 4 failed; waiting 20s
	//   {ID:1 UserID:1 Title:Buy milk}
	// A POST without a key is not sent again:
	//   not safe to resend: true
	// One with a key is:
	//   attempt 1 failed; waiting 100ms
	//   {ID:3 UserID:2 Title:Bake bread}
	// Each was created once:
	//   [{ID:2 UserID:2 Title:Pay rent} {ID:3 UserID:2 Title:Bake bread}]
}
