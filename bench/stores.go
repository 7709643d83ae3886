package main

import (
	"context"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/wasmbus/wasmbus/internal/testserver"
	_ "github.com/wasmbus/wasmbus/transport/amqp"
	_ "github.com/wasmbus/wasmbus/transport/nats"
	_ "github.com/wasmbus/wasmbus/transport/postgres"
	_ "github.com/wasmbus/wasmbus/transport/redis"
)

// A store is a kind of place to keep a backlog. Each syncs a commit to disk before it answers.
type store struct {
	// start returns the DSN of a new one, which lasts for the run.
	start func(*lab) (string, error)
	// filled, if set, is called between filling it and draining it.
	filled func(ctx context.Context, dsn string) error
	// broker says that it cannot be where messages are parked.
	broker bool
}

var (
	sqlite = store{start: func(l *lab) (string, error) {
		path, err := l.sqliteFile()
		return "sqlite://" + path, err
	}}
	postgres = store{start: server(testserver.StartPostgres), filled: tidyPostgres}
	redis    = store{start: server(testserver.StartRedis)}
	nats     = store{start: server(testserver.StartNATS), broker: true}
	rabbitMQ = store{start: server(testserver.StartRabbitMQ), broker: true}
)

func (l *lab) sqliteFile() (string, error) {
	dir, err := l.scratch()
	return filepath.Join(dir, "bench.db"), err
}

func server(start func(...string) (*testserver.Server, error)) func(*lab) (string, error) {
	return func(l *lab) (string, error) {
		s, err := start()
		if err != nil {
			return "", err
		}
		l.afterRun(s.Close)
		return s.DSN, nil
	}
}

// tidyPostgres does now what the server would do about a new backlog at a time of its
// own choosing, so that each run starts with statistics and with nothing left to write.
func tidyPostgres(ctx context.Context, dsn string) error {
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "VACUUM ANALYZE"); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "CHECKPOINT")
	return err
}
