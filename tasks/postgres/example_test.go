package postgres_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/postgres"
)

// An example has no server of its own, so a test runs these two.

func ExampleEngine_Tx() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	check(err)
	defer pool.Close()
	engine, err := postgres.Open(ctx, pool)
	check(err)
	welcomes := tasks.Register[string](tasks.New(engine), "welcome", nil)

	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO users (name) VALUES ($1)`, "ann"); err != nil {
			return err
		}
		_, err := welcomes.In(engine.Tx(tx)).Enqueue(ctx, "ann")
		return err
	})
	check(err)
}

func ExampleEngine_SQLTx() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	check(err)
	defer pool.Close()
	engine, err := postgres.Open(ctx, pool)
	check(err)
	welcomes := tasks.Register[string](tasks.New(engine), "welcome", nil)

	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	check(err)
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	check(err)
	_, err = tx.ExecContext(ctx, `INSERT INTO users (name) VALUES ($1)`, "bob")
	check(err)
	_, err = welcomes.In(engine.SQLTx(tx)).Enqueue(ctx, "bob")
	check(err)
	check(tx.Commit())
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
