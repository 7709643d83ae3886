package sqlite

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/memory"
)

func begin(t *testing.T, path string) *sql.Tx {
	t.Helper()
	tx, err := openDB(t, path).Begin()
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func TestATransactionSendsOnlyIfItCommits(t *testing.T) {
	path := tempPath(t)
	runSQL(t, path, `CREATE TABLE orders (id); PRAGMA user_version = 7`)
	s := openAt(t, path, nil)
	woken := make(chan struct{}, 9)
	defer s.Watch("q", func() { woken <- struct{}{} })()

	order := func(id string) *sql.Tx {
		tx := begin(t, path)
		messages := sending(id, "repeat").Send
		for i := range messages {
			messages[i].Unique, messages[i].UniqueFor = "k", time.Hour
		}
		assert.Equal(t, transport.Result{Duplicates: map[int]string{1: id}}, Tx(tx).Send(t.Context(), s, messages))
		_, err := tx.Exec(`INSERT INTO orders VALUES (?)`, id)
		require.NoError(t, err)
		assert.Zero(t, count(t, s))
		return tx
	}
	require.NoError(t, order("dropped").Rollback())
	require.NoError(t, order("kept").Commit())

	<-woken
	got := claim(t, s, 9)
	require.Len(t, got, 1)
	assert.Equal(t, "kept", string(got[0].Data))
	assert.Equal(t, 1, number(t, s, `SELECT count(*) FROM orders`))
	assert.Equal(t, 7, number(t, s, `PRAGMA user_version`))
}

func TestAFailedSendLeavesNothingInTheTransaction(t *testing.T) {
	s := openAt(t, tempPath(t), nil)
	runSQL(t, s.path, `CREATE TRIGGER refuse BEFORE INSERT ON wasmbus_messages WHEN new.id = 'bad'
		BEGIN SELECT raise(ABORT, 'refused'); END`)
	tx := begin(t, s.path)
	require.NoError(t, Tx(tx).Send(t.Context(), s, sending("before").Send).Err)
	assert.ErrorContains(t, Tx(tx).Send(t.Context(), s, sending("good", "bad").Send).Err, "refused")
	require.NoError(t, tx.Commit())
	assert.Equal(t, 1, number(t, s, `SELECT count(*) FROM wasmbus_messages`))
}

func TestATransactionMustBeOnTheStoresFile(t *testing.T) {
	s, other := openAt(t, tempPath(t), nil), openAt(t, tempPath(t), nil)
	tx := Tx(begin(t, other.path))
	assert.ErrorContains(t, tx.Send(t.Context(), s, sending("m").Send).Err, "on another database")
	assert.ErrorContains(t, tx.Send(t.Context(), memory.New(transport.Options{}), sending("m").Send).Err, "sqlite:// DSN")
}
