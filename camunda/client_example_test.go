package camunda_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/retry/retry/camunda"
)

// printingEngine stands in for an engine, and prints what is posted to it.
func printingEngine() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			fmt.Println(r.URL.Path, string(body))
		}
		if strings.HasSuffix(r.URL.Path, "/start") {
			_, _ = io.WriteString(w, `{"id": "42"}`)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}))
}

func ExampleClient() {
	engine := printingEngine()
	defer engine.Close()
	ctx := context.Background()
	client, err := camunda.NewClient(engine.URL)
	if err != nil {
		panic(err)
	}

	id, err := client.StartProcess(ctx, camunda.Process{Key: "order", BusinessKey: "A-1"})
	if err != nil {
		panic(err)
	}
	fmt.Println(client.SetVariables(ctx, id, camunda.Variables{"express": true}))
	err = client.Correlate(ctx, camunda.Message{Name: "paid", BusinessKey: "A-1", Variables: camunda.Variables{"amount": 19.9}})
	fmt.Println(err)
	fmt.Println(client.Signal(ctx, camunda.Signal{Name: "closing"}))
	// Output:
	// /process-definition/key/order/start {"businessKey":"A-1"}
	// /process-instance/42/variables {"modifications":{"express":{"type":"Boolean","value":true}}}
	// <nil>
	// /message {"messageName":"paid","businessKey":"A-1","processVariables":{"amount":{"type":"Double","value":19.9}}}
	// <nil>
	// /signal {"name":"closing"}
	// <nil>
}

func ExampleWithDateFormat() {
	engine := printingEngine()
	defer engine.Close()
	tokyo := time.FixedZone("JST", 9*3600)

	client, err := camunda.NewClient(engine.URL, camunda.WithDateFormat("yyyy-MM-dd'T'HH:mm:ss", tokyo))
	if err != nil {
		panic(err)
	}
	_ = client.SetVariables(context.Background(), "42", camunda.Variables{"due": time.Date(2031, 2, 3, 0, 0, 0, 0, time.UTC)})
	// Output: /process-instance/42/variables {"modifications":{"due":{"type":"Date","value":"2031-02-03T09:00:00"}}}
}
