package transporttest

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

var stateChecks = []check{
	{"state keeps bytes and integers", hasState, stateKeepsValues},
	{"a version is never reused", hasState, versionIsNeverReused},
	{"a conflict changes nothing", hasState, conflictChangesNothing},
	{"settles are checked in order", hasState, settlesAreCheckedInOrder},
	{"a refused settle creates no key", hasState, refusedSettleCreatesNothing},
	{"a guess is checked by its bytes", func(f transport.Features) bool { return f.Guess }, guessIsChecked},
	{"a lost lease writes no state", hasState, lostLeaseWritesNothing},
	{"an add refuses bytes and overflow", hasState, addRefuses},
	{"state expires", hasState, stateExpires},
	{"an add keeps an expiry and a set replaces it", hasState, addKeepsExpiry},
	{"an extreme expiry does not wrap round", hasState, extremeExpiry},
	{"a settle can touch thousands of keys", hasState, manyKeys},
	{"lists state in byte order", hasState, listsState},
	{"concurrent counters lose no update", hasState, concurrentCounters},
}

// key uses the queue's name as the scope, as that is the test's own.
func (e *env) key(name string) transport.Key { return transport.Key{Scope: e.queue, Name: name} }

func (e *env) get(name string) transport.Entry {
	e.t.Helper()
	entry, err := e.store.(transport.StateStore).GetState(e.t.Context(), e.key(name))
	e.NoError(err)
	if batcher, ok := e.store.(transport.StateBatcher); ok {
		// Every read that a test makes must come out the same in a batch.
		missing := transport.Key{Scope: e.queue + ".other", Name: name}
		batch, err := batcher.GetStates(e.t.Context(), []transport.Key{e.key(name), missing, e.key(name)})
		e.NoError(err)
		e.Len(batch, 3)
		e.Equal(transport.Entry{Key: missing}, batch[1])
		for _, got := range []transport.Entry{batch[0], batch[2]} {
			if entry.TTL > 0 && got.Version == 0 {
				continue // it expired between the two reads
			}
			e.Equal(entry.TTL > 0, got.TTL > 0)
			got.TTL = entry.TTL
			e.Equal(entry, got)
		}
	}
	return entry
}

func (e *env) set(name, value string) transport.Write {
	return transport.Write{Key: e.key(name), Data: []byte(value)}
}

func (e *env) add(name string, n int64) transport.Write {
	return transport.Write{Key: e.key(name), Op: transport.Add, Int: n}
}

func (e *env) del(name string) transport.Write {
	return transport.Write{Key: e.key(name), Op: transport.Delete}
}

func expiring(w transport.Write, ttl time.Duration) transport.Write {
	w.TTL = ttl
	return w
}

func writing(writes ...transport.Write) transport.Settle { return transport.Settle{Writes: writes} }

// having is a settle that read a key at that version.
func (e *env) having(name string, version uint64, writes ...transport.Write) transport.Settle {
	return transport.Settle{Reads: []transport.Read{{Key: e.key(name), Version: version}}, Writes: writes}
}

func (e *env) conflicts(r transport.Result, name string) {
	e.t.Helper()
	var conflict *transport.ConflictError
	e.ErrorAs(r.Err, &conflict)
	e.Equal([]transport.Key{e.key(name)}, conflict.Keys)
}

func (e *env) stateNames(prefix, after string, limit int) (names []string) {
	e.t.Helper()
	entries, err := e.store.(transport.StateStore).ListState(e.t.Context(), e.queue, prefix, after, limit)
	e.NoError(err)
	for _, entry := range entries {
		stored := e.get(entry.Key.Name)
		e.Equal(stored.TTL > 0, entry.TTL > 0)
		entry.TTL = stored.TTL
		e.Equal(stored, entry)
		names = append(names, entry.Key.Name)
	}
	return names
}

func stateKeepsValues(e *env) {
	e.Zero(e.get("bytes").Version)
	e.commit(writing(
		e.set("bytes", "\x00\xff"), e.set("empty", ""), e.set("digits", "12"), e.del("missing"),
		transport.Write{Key: e.key("int"), Int: math.MinInt64}, e.add("sum", 1<<53),
	))
	e.commit(writing(e.add("sum", 3)), writing(e.add("sum", -2)))

	other := e.otherClient()
	for name, want := range map[string]transport.Entry{
		"bytes": {Data: []byte("\x00\xff")}, "empty": {Data: []byte{}}, "digits": {Data: []byte("12")},
		"int": {Int: math.MinInt64}, "sum": {Int: 1<<53 + 1},
	} {
		got := other.get(name)
		e.NotZero(got.Version, name)
		want.Key, want.Version = e.key(name), got.Version
		e.Equal(want, got)
	}
	e.Zero(e.on(freshName()).get("bytes").Version, "scopes are apart")

	e.commit(writing(e.del("bytes"), transport.Write{Key: e.key("digits"), Int: 7}))
	e.Zero(e.get("bytes").Version)
	e.Nil(e.get("digits").Data)
}

func versionIsNeverReused(e *env) {
	seen := map[uint64]bool{0: true}
	for range 3 {
		for _, w := range []transport.Write{e.add("k", 0), e.add("k", 0), e.set("k", "v"), e.set("k", "v")} {
			e.commit(writing(w))
			version := e.get("k").Version
			e.False(seen[version], "version %d", version)
			seen[version] = true
		}
		e.commit(writing(e.del("k")))
	}
}

func conflictChangesNothing(e *env) {
	effects := e.on(freshName())
	e.send("m")
	d := e.receive(1)[0]
	e.otherClient().commit(writing(e.set("k", "theirs")))

	s := e.having("k", 0, e.set("k", "ours"), e.add("other", 1))
	s.Lease, s.Send = &d.Lease, effects.messages("effect")
	if e.features.Unique {
		s.Send[0].Unique, s.Send[0].UniqueFor = "once", long
	}
	e.conflicts(e.try(s)[0], "k")
	e.Equal("theirs", string(e.get("k").Data))
	e.Zero(e.get("other").Version)
	effects.holds(0, 0, 0)
	e.holds(0, 0, 1)

	s.Reads[0].Version = e.get("k").Version
	e.commit(s)
	e.Equal("ours", string(e.get("k").Data))
	effects.holds(1, 0, 0)
	e.holds(0, 0, 0)
}

func refusedSettleCreatesNothing(e *env) {
	e.commit(writing(e.set("k", "theirs")))
	results := e.try(
		writing(e.set("shared", "first"), e.set("empty", ""), e.set("gone", "first"), e.add("count", 2)),
		e.having("k", 0, e.set("new", "v"), e.set("shared", "second"), e.set("empty", "second"), e.set("count", "second")),
		writing(e.del("gone")),
		e.having("k", 0, e.set("gone", "second")),
	)
	e.conflicts(results[1], "k")
	e.conflicts(results[3], "k")
	e.Equal([]string{"count", "empty", "k", "shared"}, e.stateNames("", "", 10))
	e.Equal("first", string(e.get("shared").Data))
	e.Equal([]byte{}, e.get("empty").Data)
	e.EqualValues(2, e.get("count").Int)
	e.Nil(e.get("count").Data)
}

func guessIsChecked(e *env) {
	guessing := func(name, value string, writes ...transport.Write) transport.Settle {
		return transport.Settle{Reads: []transport.Read{{Key: e.key(name), Guess: value}}, Writes: writes}
	}
	longest := strings.Repeat("x", transport.MaxGuessSize)
	e.commit(writing(e.set("k", "0"), e.set("longest", longest), e.set("longer", longest+"x"), e.add("int", 1)))

	results := e.try(
		guessing("k", "0", e.set("k", "1")),
		guessing("k", "1", e.set("k", "2")), // it holds by the settle before it
		guessing("k", "1", e.set("k", "wrong")),
		guessing("longest", longest),
	)
	e.NoError(errors.Join(results[0].Err, results[1].Err, results[3].Err))
	e.conflicts(results[2], "k")
	e.Equal("2", string(e.get("k").Data))

	for name, value := range map[string]string{"longer": longest + "x", "int": "1", "missing": "v"} {
		e.conflicts(e.try(guessing(name, value, e.set(name, value)))[0], name)
	}
	e.conflicts(e.try(guessing("longer", longest))[0], "longer")
	e.Zero(e.get("missing").Version)
}

func settlesAreCheckedInOrder(e *env) {
	e.commit(writing(e.set("k", "0"), e.set("dropped", "0")))
	version, dropped := e.get("k").Version, e.get("dropped").Version

	results := e.try(
		e.having("k", version), // reading alone changes no version
		e.having("k", version, e.set("k", "1")),
		e.having("k", version, e.set("k", "2"), e.set("new", "refused")),
		e.having("new", 0, e.set("new", "1")),
		e.having("new", 0, e.set("new", "2")),
		writing(e.del("dropped")),
		e.having("dropped", dropped),
		e.having("dropped", 0, e.add("dropped", 5)),
	)
	refused := map[int]string{2: "k", 4: "new", 6: "dropped"}
	for i, r := range results {
		if name, ok := refused[i]; ok {
			e.conflicts(r, name)
		} else {
			e.NoError(r.Err, "settle %d", i)
		}
	}
	e.Equal("1", string(e.get("k").Data))
	e.Equal("1", string(e.get("new").Data))
	e.EqualValues(5, e.get("dropped").Int)
}

func lostLeaseWritesNothing(e *env) {
	if !e.features.Atomic {
		e.t.Skip("the store is not atomic")
	}
	e.send("m")
	s := e.having("n", 0, e.add("n", 1))
	s.Lease = &e.receive(1)[0].Lease
	e.commit(s)
	e.ErrorIs(e.try(s)[0].Err, transport.ErrLeaseLost, "a lost lease comes before a conflict")
	e.EqualValues(1, e.get("n").Int)
}

func addRefuses(e *env) {
	e.commit(writing(e.set("bytes", "1"), e.set("empty", ""), e.add("high", math.MaxInt64-1), e.add("low", math.MinInt64)))
	results := e.try(
		writing(e.add("high", 1)),
		writing(e.add("bystander", 1), e.add("high", 1)),
		writing(e.add("low", -1)),
		writing(e.add("bytes", 1)),
		writing(e.add("empty", 1)),
		writing(e.add("low", math.MaxInt64)),
	)
	e.NoError(results[0].Err)
	for i, name := range []string{"high", "low", "bytes", "empty"} {
		e.conflicts(results[i+1], name)
	}
	e.NoError(results[5].Err)
	e.EqualValues(int64(math.MaxInt64), e.get("high").Int)
	e.EqualValues(-1, e.get("low").Int)
	e.Zero(e.get("bystander").Version)
}

func stateExpires(e *env) {
	e.commit(writing(expiring(e.set("a", "v"), e.short), expiring(e.add("n", 5), e.short), expiring(e.set("z", "v"), long)))
	version := e.get("a").Version
	e.pass(e.short + slack)

	e.Zero(e.get("a").Version)
	e.Nil(e.get("a").Data)
	e.Equal([]string{"z"}, e.stateNames("", "", 1))
	if version != 0 { // it may have expired before it was read
		e.conflicts(e.try(e.having("a", version))[0], "a")
	}
	e.commit(e.having("a", 0, e.add("a", 1), e.add("n", 1)))
	e.NotEqual(version, e.get("a").Version)
	e.EqualValues(1, e.get("n").Int)
	e.Zero(e.get("n").TTL)
}

func addKeepsExpiry(e *env) {
	start := e.now()
	e.commit(writing(expiring(e.add("n", 1), long), e.add("forever", 1), expiring(e.set("k", "v"), e.short)))
	e.commit(
		writing(expiring(e.add("n", 1), 9*long), expiring(e.add("forever", 1), long), e.set("k", "v")),
		writing(e.add("n", 1), expiring(e.add("new", 1), long)),
		writing(expiring(e.add("new", 1), 9*long)),
	)
	e.pass(e.short + slack)

	e.endsAfter(long, start, e.get("n").TTL)
	e.endsAfter(long, start, e.get("new").TTL)
	e.Zero(e.get("forever").TTL)
	e.NotZero(e.get("k").Version)
	e.Zero(e.get("k").TTL)
}

func extremeExpiry(e *env) {
	e.commit(writing(expiring(e.add("n", 1), math.MaxInt64)))
	e.commit(writing(e.add("n", 1)))
	e.EqualValues(2, e.get("n").Int)
	e.Greater(e.get("n").TTL, time.Duration(math.MaxInt64)-long)
}

func manyKeys(e *env) {
	var s transport.Settle
	for _, name := range numbered(9000) {
		s.Reads, s.Writes = append(s.Reads, transport.Read{Key: e.key(name)}), append(s.Writes, e.set(name, name))
	}
	e.commit(s)
	e.Equal("8999", string(e.get("8999").Data))
}

func listsState(e *env) {
	all := []string{"B", "a", "a%", "a*", "a_b", "ab", "aé", "a\U0010ffff", "b", "é"}
	for _, name := range all {
		e.commit(writing(e.set(name, name)))
	}
	e.commit(writing(expiring(e.add("a:n", 1), long), e.on(e.queue+"a").set("a", "another scope")))
	e.Equal([]string{"a:n"}, e.stateNames("a:", "", 10))
	e.commit(writing(e.del("a:n")))

	e.Equal(all, e.stateNames("", "", 100))
	e.Equal(all[:3], e.stateNames("", "", 3))
	e.Equal(all[1:8], e.stateNames("a", "", 100))
	e.Equal(all[1:8], e.stateNames("a", "B", 100))
	e.Equal(all[2:4], e.stateNames("a", "a", 2))
	e.Equal(all[6:], e.stateNames("", "ac", 100))
	for _, name := range []string{"a%", "a*", "a_b"} {
		e.Equal([]string{name}, e.stateNames(name[:2], "", 100))
	}
	e.Empty(e.stateNames("a", "b", 100))
}

func concurrentCounters(e *env) {
	const workers, each = 4, 15
	ctx := e.t.Context()
	e.together(workers, func(_ int, store transport.Store) error {
		for done := 0; done < each; {
			entry, err := store.(transport.StateStore).GetState(ctx, e.key("set"))
			if err != nil {
				return err
			}
			s := e.having("set", entry.Version, transport.Write{Key: e.key("set"), Int: entry.Int + 1}, e.add("add", 1))
			if err := store.Commit(ctx, []transport.Settle{s})[0].Err; err == nil {
				done++
			} else if _, ok := errors.AsType[*transport.ConflictError](err); !ok {
				return err
			}
		}
		return nil
	})
	e.EqualValues(workers*each, e.get("set").Int)
	e.EqualValues(workers*each, e.get("add").Int)
}
