package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/postgres"
)

func ExampleEngine_Tx() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	engine, err := postgres.Open(ctx, pool)
	if err != nil {
		log.Fatal(err)
	}
	welcomes := tasks.Register[string](tasks.New(engine), "welcome", nil)

	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO users (name) VALUES ($1)`, "ann"); err != nil {
			return err
		}
		_, err := welcomes.In(engine.Tx(tx)).Enqueue(ctx, "ann")
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
