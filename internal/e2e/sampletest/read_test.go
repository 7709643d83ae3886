package sampletest

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/abi/abijson"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin/recording"
	"github.com/wasmbus/wasmbus/internal/testing/testserver"
	_ "github.com/wasmbus/wasmbus/transport/postgres"
)

// restore opens the sample stores, ten minutes after they were written.
func restore(t *testing.T) *project {
	p := newProject(t)
	for _, name := range []string{"bus", "remote", "shop"} {
		_, err := p.database(name).ExecContext(t.Context(), "BEGIN;"+p.read(filepath.Join(samples, name+".sql"))+"COMMIT;")
		p.NoError(err, name)
	}
	p.elapsed.Store(int64(10 * time.Minute))
	p.bus = p.open()
	return p
}

func TestTheSamplesHoldEachFormat(t *testing.T) {
	t.Parallel()
	p := restore(t)
	bus := p.database("bus")
	p.Subset(p.texts(bus, `SELECT DISTINCT scope FROM wasmbus_state`),
		[]string{".flows", ".keys", ".unique", ".pauses", ".imports", ".outcomes"})
	p.Subset(p.texts(bus, `SELECT name FROM wasmbus_queues WHERE size > 0`),
		[]string{"wasmbus.timers", "wasmbus.outbox", "wasmbus.entrance.async"})
	p.Equal([]string{"guest/job"}, p.texts(p.database("shop"), `SELECT handler FROM wasmbus_outcomes`))
	for _, pattern := range []string{"run/*/late/*", "run/*/any-late", "released/*"} {
		p.Len(p.texts(bus, `SELECT name FROM wasmbus_state WHERE CAST(name AS TEXT) GLOB ?`, pattern), 1, pattern)
	}
	p.ElementsMatch([]string{"body", "message"}, p.foreignMarks())
}

func TestTheSampleStoresAreWorkedToTheEnd(t *testing.T) {
	t.Parallel()
	p := restore(t)
	p.workToTheEnd()
}

func TestTheSampleExportIsWorkedToTheEnd(t *testing.T) {
	t.Parallel()
	old, p := restore(t), newProject(t)
	p.elapsed.Store(old.elapsed.Load())
	for _, name := range []string{"remote", "shop"} {
		_, err := p.database(name).ExecContext(t.Context(), p.read(filepath.Join(samples, name+".sql")))
		p.NoError(err, name)
	}
	for _, name := range []string{"async", "paused", "orders", "metered", "failed"} {
		_, err := old.bus.MoveTo(t.Context(), name, p.dsn("bus"), nil)
		p.NoError(err, name)
	}
	p.bus = p.open()
	export := p.read(filepath.Join(samples, "state.jsonl"))
	p.Equal(strings.Count(export, "\n")-2, p.importState(export), "every line but the first and the last")
	p.workToTheEnd()
}

// The function stays in the database, where an application calls it before and after an upgrade.
func TestWhatTheSamplePostgresFunctionSendsKeepsItsOrder(t *testing.T) {
	t.Parallel()
	dsn := testserver.Postgres(t).DSN
	p := newProject(t)
	db, err := pgx.Connect(t.Context(), dsn)
	p.NoError(err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), p.read(filepath.Join(samples, "postgres.sql")))
	p.NoError(err)
	dispatch := func(body string) {
		_, err := db.Exec(t.Context(), `SELECT wasmbus.dispatch($1::text::json, 'async')`, `{"type": "job", "key": "k", "body": `+body+`}`)
		p.NoError(err)
	}
	dispatch(`{"name": "k1", "log": "line", "needs": "mended"}`)
	dispatch(`{"name": "k2", "log": "line"}`)

	p.bus = p.open(wasmbus.WithDSN(dsn))
	p.work()
	dispatch(`{"name": "k3", "log": "line"}`)
	p.work()
	p.checkEachRanOnce("") // the first is parked, and holds the key
	p.NoError(p.bus.State("guest").Set(t.Context(), "mended", true, 0))
	_, err = p.bus.Retry(t.Context(), "failed", host.Filter{}, nil)
	p.NoError(err)
	p.work()
	p.Equal(`"k1 k2 k3 "`, p.stateJSON("line"))
}

func (p *project) workToTheEnd() {
	ctx := p.t.Context()
	p.Zero(p.importState(earlierExport), "the import is remembered")
	p.True(p.send(`{"type": "job", "key": "k", "body": {"name": "k3"}, "unique": {"key": "u", "for": "1d"}}`).Duplicate)
	p.True(p.send(`{"flow": "done", "type": "job"}`).Duplicate)
	p.checkRecording()
	p.checkFlows(map[string]flow.Status{
		"done": flow.StatusDone, "failed": flow.StatusFailed, "group": flow.StatusRunning, "outbox": flow.StatusRunning,
		"waiting": flow.StatusWaiting, "overdue": flow.StatusWaiting, "cancelled": flow.StatusWaiting,
		"late": flow.StatusWaiting,
	})

	// What crashes left half done is finished. The pause, the held key and the rate still hold.
	// The flow "late" times out, and its undos wait for its late branch.
	p.work()
	ran := "done order charge book split left m1 relay relayed forwarded insert inserted open"
	p.checkEachRanOnce(ran)
	p.Equal([]string{"insert"}, p.texts(p.database("shop"), `SELECT name FROM jobs`))
	held, err := p.bus.HeldKeys(ctx)
	p.NoError(err)
	p.Len(held, 1)

	p.NoError(p.bus.State("guest").Set(ctx, "mended", true, 0))
	_, err = p.bus.Retry(ctx, "failed", host.Filter{}, nil)
	p.NoError(err)
	p.NoError(p.bus.Resume(ctx, "paused"))
	p.send(`{"signal": "paid", "body": 12}`)
	p.send(`{"cancel": "cancelled"}`)
	p.work()
	ran += " failed reopened k1 k2 k3 k4 right ship unbook explain lend note erase close r1 r2 adopted"
	p.checkEachRanOnce(ran)
	p.Equal(`"erase close "`, p.stateJSON("undone"))
	p.Equal([]string{"message"}, p.foreignMarks(), "what was meant as a whole message is not taken for a body")
	p.Equal(`{"early":"kept","parts":["left","right",12],"split":"split"}`, p.results("group"))
	p.Equal(`{"order":"order","paid":12}`, p.results("waiting"))
	p.Equal(`{"kept":"done"}`, p.results("done"))

	p.elapsed.Add(int64(24 * time.Hour))
	p.work()
	p.checkEachRanOnce(ran + " k5 m2 refund apologise")
	p.Equal(`"k1 k2 k3 k4 k5 "`, p.stateJSON("line"))
	p.checkFlows(map[string]flow.Status{
		"done": flow.StatusDone, "failed": flow.StatusDone, "group": flow.StatusDone, "outbox": flow.StatusDone,
		"waiting": flow.StatusDone, "overdue": flow.StatusFailed, "cancelled": flow.StatusCancelled,
		"late": flow.StatusFailed,
	})
}

func (p *project) checkEachRanOnce(names string) {
	p.t.Helper()
	want, got := map[string]string{}, map[string]string{}
	for name := range strings.FieldsSeq(names) {
		want["runs/"+name] = "1"
	}
	for entry, err := range p.bus.State("guest").List(p.t.Context(), "runs/") {
		p.NoError(err)
		got[entry.Key] = json(entry.Value)
	}
	p.Equal(want, got)
}

// checkFlows also checks that each flow's history reads, from the time of the samples on.
func (p *project) checkFlows(want map[string]flow.Status) {
	p.t.Helper()
	got := map[string]flow.Status{}
	for summary, err := range p.bus.ListFlows(p.t.Context(), flow.Filter{}) {
		p.NoError(err)
		got[summary.Name] = summary.Status
		var times []time.Time
		for entry, err := range p.bus.FlowHistory(p.t.Context(), summary.Name) {
			p.NoError(err)
			times = append(times, entry.Time)
		}
		if summary.Name == "outbox" && summary.Status == flow.StatusRunning {
			continue // no step of it has ended
		}
		p.NotEmpty(times, summary.Name)
		p.WithinRange(times[0], written, written.Add(10*time.Minute), summary.Name)
	}
	p.Equal(want, got)
}

// checkRecording reads what the two parked jobs were told.
func (p *project) checkRecording() {
	var questions []string
	for entry, err := range p.bus.List(p.t.Context(), "failed", host.Filter{Type: "job"}) {
		p.NoError(err)
		calls, err := recording.Of(entry.Envelope)
		p.NoError(err)
		p.Len(calls, 1)
		for _, answer := range calls[0].Answers {
			questions = append(questions, calls[0].Handler+" "+string(answer.Kind)+" "+answer.Question)
		}
	}
	p.Equal([]string{"guest/job state mended", "guest/job state mended"}, questions)
}

// foreignMarks returns what the parked bytes of other producers were meant as.
func (p *project) foreignMarks() (marks []string) {
	for entry, err := range p.bus.List(p.t.Context(), "failed", host.Filter{Type: "wasmbus.undecodable"}) {
		p.NoError(err)
		marks = append(marks, entry.Envelope.Headers["wasmbus.foreign"])
	}
	return marks
}

func (p *project) stateJSON(key string) string {
	value, err := p.bus.State("guest").Get(p.t.Context(), key)
	p.NoError(err)
	return json(value)
}

func (p *project) results(name string) string {
	f, err := p.bus.ShowFlow(p.t.Context(), name)
	p.NoError(err)
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(f.Results)) {
		pairs = append(pairs, fmt.Sprintf("%q:%s", key, json(f.Results[key])))
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

func json(v abi.Value) string { return string(abijson.AppendValue(nil, v)) }
