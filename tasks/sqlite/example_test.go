package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/sqlite"
)

func ExampleEngine_Tx() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	defer os.RemoveAll(dir)

	engine, err := sqlite.Open(ctx, filepath.Join(dir, "shop.db"))
	check(err)
	defer engine.Close()
	welcomes := tasks.Register[string](tasks.New(engine), "welcome", nil)

	tx, err := engine.DB().BeginTx(ctx, nil)
	check(err)
	_, err = tx.ExecContext(ctx, `CREATE TABLE users (name text); INSERT INTO users VALUES ('ann')`)
	check(err)
	_, err = welcomes.In(engine.Tx(tx)).Enqueue(ctx, "ann")
	check(err)
	check(tx.Commit())

	page, err := welcomes.List(ctx, tasks.Filter{})
	check(err)
	fmt.Println(page.Tasks[0].State, string(page.Tasks[0].Payload))
	// Output: waiting "ann"
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
