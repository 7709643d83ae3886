//go:build unix

package crashtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/internal/testing/testenv"
	"github.com/wasmbus/wasmbus/transport"
)

// The commands are those of "Moving to another store" in docs/controls.md.
func TestAProjectMovesFromSQLiteThroughKillsAndFinishesItsWork(t *testing.T) {
	on(t, func(t *testing.T, s *store) {
		const flows, behindKey, backlog, oldKeys = 20, 5, 2000, 3000
		old := newProject(t, onSQLite, settings{})
		step := func(chain, n int) abi.Message {
			body, err := abi.ValueOf(map[string]int{"Chain": chain, "Step": n})
			require.NoError(t, err)
			return abi.Message{Type: "step", Body: body}
		}
		for i := range flows {
			m := step(i, 0)
			m.Flow, m.Chain = "order/"+strconv.Itoa(i), []abi.Message{{Wait: "packed", Timeout: time.Hour}, step(i, 1)}
			old.dispatch(m)
		}
		old.dispatch(abi.Message{Type: "no.handler"})
		for i := range 1 + behindKey {
			m := step(100, i)
			m.Key = "acme"
			if i == 0 {
				m.Expires = time.Millisecond // so it is parked and holds the key, and a retry succeeds
			}
			old.dispatch(m)
		}
		once := step(300, 0)
		once.Unique = &abi.Unique{Key: "delivery", For: time.Hour}
		old.dispatch(once)
		old.drain()
		// Only its timer can end this flow.
		old.dispatch(abi.Message{Flow: "timed", Wait: "never", Timeout: 5 * time.Second, Optional: true, Chain: []abi.Message{step(200, 0)}})
		old.dispatch(abi.Message{Type: "add", Delay: time.Hour, Transports: []string{"other"}})
		many := make([]abi.Message, backlog)
		for i := range many {
			many[i].Type = "add"
		}
		old.dispatch(many...)
		var filler transport.Settle
		for i := range oldKeys {
			filler.Writes = append(filler.Writes, transport.Write{Key: transport.Key{Scope: "removed", Name: strconv.Itoa(i)}, Int: int64(i)})
		}
		require.NoError(t, old.State.Commit(t.Context(), []transport.Settle{filler})[0].Err)
		queued := old.count("async")

		moved := newProject(t, s, settings{})
		file := filepath.Join(moved.dir, "state.jsonl")
		old.cli("state", "export", file).succeed()

		// A lease on the last message keeps the move from finishing before the kill.
		lister := old.State.(transport.Lister)
		all, err := lister.List(t.Context(), transport.Query{Queue: "async", Limit: queued})
		require.NoError(t, err)
		last, err := lister.Take(t.Context(), "async", []string{all[queued-1].Key}, time.Hour)
		require.NoError(t, err)
		move := old.cli("move", "--to", moved.dsn)
		moved.await("the move has begun", func() bool { return moved.count("async") > 0 })
		move.kill()
		require.NoError(t, old.State.Commit(t.Context(), []transport.Settle{{Lease: &last[0].Lease, GiveBack: true}})[0].Err)
		old.cli("move", "--to", moved.dsn).succeed()
		assert.Equal(t, "async: 0 other: 0 receipts: 0 failed: 0 ", old.sizes())
		assert.Equal(t, queued, moved.count("async"))

		// The first import is fed part of the file, so it cannot finish before the kill.
		export, err := os.ReadFile(file)
		require.NoError(t, err)
		halfway := moved.cliReading(export[:len(export)*3/4], "state", "import")
		moved.await("the import has begun", func() bool { return len(moved.counters()) > 0 })
		halfway.kill()
		moved.cli("state", "import", file).succeed()

		assert.Regexp(t, `acme +async .* 5 `, moved.cli("key", "list").succeed())
		moved.cli("signal", "packed").succeed()
		moved.cli("failed", "remove", "--type", "no.handler", "--yes").succeed()
		moved.cli("failed", "retry", "--all", "--yes").succeed()
		moved.dispatch(once)
		moved.startWorker("async")
		moved.awaitReceipts(2*flows + behindKey + 3)
		moved.finish(1)
		assert.Equal(t, "imported 0 records\n", moved.cli("state", "import", file).succeed())

		want := map[string]int64{"added": backlog, stepKey(200, 0): 1, stepKey(300, 0): 1}
		for i := range flows {
			want[stepKey(i, 0)], want[stepKey(i, 1)] = 1, 1
		}
		for i := range 1 + behindKey {
			want[stepKey(100, i)] = 1
		}
		assert.Equal(t, want, moved.counters())
		assert.Equal(t, flows+1, strings.Count(moved.cli("flow", "list", "--status", "done", "--json").succeed(), "\n"))
		var order []int
		for _, env := range moved.envelopes("receipts") {
			var r struct{ Chain, Step int }
			require.NoError(t, env.Body.Decode(&r))
			if r.Chain == 100 {
				order = append(order, r.Step)
			}
		}
		assert.Equal(t, []int{0, 1, 2, 3, 4, 5}, order)
		counts, err := moved.Bus.Count(t.Context(), "other")
		require.NoError(t, err)
		assert.Equal(t, transport.Counts{Delayed: 1}, counts)
		kept, err := moved.State.(transport.StateStore).ListState(t.Context(), "removed", "", "", 2*oldKeys)
		require.NoError(t, err)
		assert.Len(t, kept, oldKeys)
	}, onPostgres)
}

// cliReading starts a command whose standard input gives some bytes, and then never ends.
func (p *project) cliReading(input []byte, args ...string) *process {
	r, w, err := os.Pipe()
	require.NoError(p.t, err)
	defer r.Close()
	p.t.Cleanup(func() { _ = w.Close() })
	go func() { _, _ = w.Write(input) }()
	cmd := exec.Command(testenv.CLI(p.t), args...)
	cmd.Stdin = r
	return p.spawn(cmd)
}
