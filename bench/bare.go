package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/wasmbus/wasmbus/bench/order"
)

// A bare loop claims a batch, reads its bodies and acks it, with the same driver and
// durability as ours. It has no envelope and no handler, and checks no lease.

// bareBatch is how many messages share a commit.
const bareBatch = 256

// openSQLite opens a new file as the store does, with the one connection that River asks for.
func (l *lab) openSQLite() (*sql.DB, error) {
	path, err := l.sqliteFile()
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", "file:"+filepath.ToSlash(path)+"?_txlock=immediate&_pragma=journal_mode(WAL)"+
		"&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=temp_store(MEMORY)&_pragma=cache_size(-8192)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	l.afterRun(db.Close)
	return db, nil
}

// bareLoop times claimAndAck until it has read count bodies. That returns the bytes it read.
func (l *lab) bareLoop(count int, claimAndAck func() (int, error)) (reading, error) {
	return l.timed(count, func() error {
		for left := count * len(encoded(sample)); left > 0; {
			read, err := claimAndAck()
			if err != nil {
				return err
			}
			if left -= read; read == 0 {
				return errors.New("the queue ran out early")
			}
		}
		return nil
	})
}

func bareSQLite(l *lab) (r reading, err error) {
	db, err := l.openSQLite()
	if err != nil {
		return r, err
	}
	count := l.scaled(backlog)
	// A lease is a later due time.
	_, err = db.ExecContext(l.ctx, `
		CREATE TABLE jobs (id INTEGER PRIMARY KEY, due INTEGER NOT NULL, body BLOB NOT NULL);
		CREATE INDEX jobs_due ON jobs (due);
		WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < ?)
		INSERT INTO jobs SELECT id, 0, ? FROM n`, count, []byte(encoded(sample)))
	if err != nil {
		return r, err
	}
	claim, err := db.PrepareContext(l.ctx, fmt.Sprintf(
		`UPDATE jobs SET due = ?1 + 30000 WHERE id IN (SELECT id FROM jobs WHERE due <= ?1 ORDER BY due LIMIT %d) RETURNING id, body`, bareBatch))
	if err != nil {
		return r, err
	}
	defer claim.Close()
	ack, err := db.PrepareContext(l.ctx, `DELETE FROM jobs WHERE id IN (SELECT value FROM json_each(?))`)
	if err != nil {
		return r, err
	}
	defer ack.Close()

	r, err = l.bareLoop(count, func() (int, error) {
		ids, read, err := claimRows(claim)
		if err != nil {
			return 0, err
		}
		list, _ := json.Marshal(ids)
		_, err = ack.Exec(string(list))
		return read, err
	})
	var left int
	err = errors.Join(err, db.QueryRowContext(l.ctx, `SELECT count(*) FROM jobs`).Scan(&left))
	return r, errors.Join(err, expect("rows left", left, 0))
}

func claimRows(claim *sql.Stmt) (ids []int64, read int, err error) {
	rows, err := claim.Query(time.Now().UnixMilli())
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	var id int64
	var body sql.RawBytes
	for rows.Next() {
		if err := rows.Scan(&id, &body); err != nil {
			return nil, 0, err
		}
		ids, read = append(ids, id), read+len(body)
	}
	return ids, read, rows.Err()
}

// bareRedis reads a stream through a consumer group, which needs no script.
func bareRedis(l *lab) (r reading, err error) {
	dsn, err := redis.start(l)
	if err != nil {
		return r, err
	}
	client, err := connectRedis(dsn)
	if err != nil {
		return r, err
	}
	defer client.Close()

	const stream, group = "jobs", "workers"
	ctx, count := l.ctx, l.scaled(backlog)
	_, err = client.Pipelined(ctx, func(p goredis.Pipeliner) error {
		p.XGroupCreateMkStream(ctx, stream, group, "0")
		for i := range count {
			p.XAdd(ctx, &goredis.XAddArgs{Stream: stream, Values: []any{"body", []byte(encoded(order.Numbered(i)))}})
		}
		return nil
	})
	if err == nil {
		err = redis.filled(ctx, dsn)
	}
	if err != nil {
		return r, err
	}

	claim := &goredis.XReadGroupArgs{Group: group, Consumer: "one", Streams: []string{stream, ">"}, Count: bareBatch, Block: -1}
	r, err = l.bareLoop(count, func() (read int, err error) {
		got, err := client.XReadGroup(ctx, claim).Result()
		if err != nil {
			return 0, err
		}
		ids := make([]string, len(got[0].Messages))
		for i, m := range got[0].Messages {
			ids[i], read = m.ID, read+len(m.Values["body"].(string))
		}
		_, err = client.Pipelined(ctx, func(p goredis.Pipeliner) error {
			p.XAck(ctx, stream, group, ids...)
			p.XDel(ctx, stream, ids...)
			return nil
		})
		return read, err
	})
	left, lenErr := client.XLen(ctx, stream).Result()
	return r, errors.Join(err, lenErr, expect("entries left", left, 0))
}
