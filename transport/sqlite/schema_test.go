package sqlite

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/transporttest"
)

func runSQL(t *testing.T, path, script string) {
	t.Helper()
	db := openDB(t, path)
	_, err := db.Exec(script)
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func TestOpensAStoreOfFormat1(t *testing.T) {
	path, ctx := tempPath(t), t.Context()
	runSQL(t, path, string(readFile(t, "testdata/v1.sql")))
	var clock transporttest.Clock
	clock.Advance(time.Minute)
	s := openAt(t, path, clock.Now)

	assert.Equal(t, transport.Counts{Ready: 2, Delayed: 1, Leased: 1, Oldest: time.Minute}, count(t, s))
	parked, err := s.List(ctx, transport.Query{Queue: "failed", ID: "parked", Type: "order.placed", Limit: 9})
	require.NoError(t, err)
	assert.Equal(t, []transport.Item{{Key: "140737488355329", Data: []byte("parked")}}, parked)

	counter := transport.Key{Scope: "shop", Name: "count"}
	entries, err := s.ListState(ctx, "shop", "", "", 9)
	require.NoError(t, err)
	assert.Equal(t, []transport.Entry{
		{Key: counter, Int: 41, Version: 1},
		{Key: transport.Key{Scope: "shop", Name: "token"}, Data: []byte("abc"), Version: 1, TTL: 59 * time.Minute},
	}, entries)

	limited, err := s.Claim(ctx, transport.Claim{Queue: "q", Max: 1, Rate: transport.Rate{Count: 1, Per: 2 * time.Minute}})
	require.NoError(t, err)
	assert.Equal(t, transport.Claimed{Throttled: true, Next: time.Minute}, limited)

	settle := sending("repeat", "new")
	settle.Send[0].Type, settle.Send[0].Unique = "order.placed", "order-7"
	settle.Lease = &transport.Lease{Queue: "q", Key: "70368744177667", Token: 3}
	settle.Writes = []transport.Write{{Key: counter, Op: transport.Add, Int: 1}}
	assert.Equal(t, map[int]string{0: "ready"}, commit(t, s, settle)[0].Duplicates)
	entry, err := s.GetState(ctx, counter)
	require.NoError(t, err)
	assert.Equal(t, transport.Entry{Key: counter, Int: 42, Version: 2}, entry)

	clock.Advance(9 * time.Minute)
	delivery := func(key, body string, expiries int) transport.Delivery {
		return transport.Delivery{Lease: transport.Lease{Queue: "q", Key: key, Token: 4}, Data: []byte(body), Expiries: expiries}
	}
	assert.Equal(t, []transport.Delivery{
		delivery("70368744177666", "expired", 1), delivery("70368744177668", "ready", 0),
		delivery("70368744177670", "new", 0), delivery("70368744177669", "delayed", 0),
	}, claim(t, s, 9))
}

func TestRefusesAFileAndLeavesItUntouched(t *testing.T) {
	newer := tempPath(t)
	runSQL(t, newer, string(readFile(t, "testdata/v1.sql"))+`UPDATE wasmbus_store SET format = 2`)
	text := tempPath(t)
	require.NoError(t, os.WriteFile(text, bytes.Repeat([]byte("dsn: sqlite://wasmbus.db\n"), 50), 0o600))

	for path, want := range map[string]string{
		newer: "it has format 2, newer than this program's format 1; upgrade wasmbus",
		text:  "file is not a database (26); point the DSN at a SQLite file",
	} {
		before := readFile(t, path)
		_, err := transport.Open(t.Context(), "sqlite://"+path, transport.Options{})
		assert.ErrorContains(t, err, path+": "+want)
		assert.Equal(t, before, readFile(t, path))
		assert.NoFileExists(t, path+"-wal")
	}
}

func TestStopsWritingOnceANewerProgramMigrates(t *testing.T) {
	s := openAt(t, tempPath(t), nil)
	runSQL(t, s.path, `UPDATE wasmbus_store SET format = 2`)
	assert.ErrorContains(t, s.Commit(t.Context(), []transport.Settle{sending("m")})[0].Err, "upgrade wasmbus")
	assert.ErrorContains(t, s.Ping(t.Context()), "upgrade wasmbus")
	assert.Zero(t, count(t, s))
}

func TestMigratingAgainKeepsEverything(t *testing.T) {
	script := transport.Migrator(&store{}).MigrationSQL()
	path := tempPath(t)
	runSQL(t, path, script)
	s := openAt(t, path, nil)
	commit(t, s, sending("m"))

	runSQL(t, path, script)
	require.NoError(t, s.Migrate(t.Context()))
	assert.Equal(t, 1, count(t, s).Ready)
	assert.Equal(t, 1, number(t, s, `SELECT count(*) FROM wasmbus_store`))
}

func TestProcessesCreateTheSchemaTogether(t *testing.T) {
	const processes, files = 4, 10
	if dir := os.Getenv("WASMBUS_TEST_SQLITE_DIR"); dir != "" {
		_, _ = os.Stdin.Read(make([]byte, 1)) // all start when it closes
		for i := range files {
			commit(t, openAt(t, dir+"/"+formatKey(int64(i)), nil), sending("m"))
		}
		return
	}

	dir := t.TempDir()
	wait, start, err := os.Pipe()
	require.NoError(t, err)
	defer wait.Close()
	var children [processes]*exec.Cmd
	for i := range children {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stdin, cmd.Stdout = append(os.Environ(), "WASMBUS_TEST_SQLITE_DIR="+dir), wait, new(bytes.Buffer)
		require.NoError(t, cmd.Start())
		children[i] = cmd
	}
	require.NoError(t, start.Close())
	for _, cmd := range children {
		assert.NoError(t, cmd.Wait(), "%s", cmd.Stdout)
	}
	for i := range files {
		assert.Equal(t, processes, count(t, openAt(t, dir+"/"+formatKey(int64(i)), nil)).Ready)
	}
}
