package sqlite

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/transporttest"
)

func TestContract(t *testing.T) {
	transporttest.Run(t, func(t *testing.T) transporttest.Backend {
		var clock transporttest.Clock
		opts := transport.Options{Dir: t.TempDir(), Now: clock.Now}
		return transporttest.Backend{
			Open: func(t *testing.T) transport.Store {
				s, err := transport.Open(t.Context(), "sqlite://test.db", opts)
				require.NoError(t, err)
				return s
			},
			Advance: clock.Advance,
		}
	})
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "test.db") }

func openAt(t testing.TB, path string, now func() time.Time) *store {
	t.Helper()
	s, err := transport.Open(t.Context(), "sqlite://"+path, transport.Options{Now: now})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s.(*store)
}

// openDB opens the file as a program that shares it would.
func openDB(t testing.TB, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", fileURI(path, "_pragma=busy_timeout(10000)"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func commit(t testing.TB, s *store, settles ...transport.Settle) []transport.Result {
	results := s.Commit(t.Context(), settles)
	for _, r := range results {
		if r.Err != nil {
			t.Fatal(r.Err)
		}
	}
	return results
}

func sending(bodies ...string) transport.Settle {
	var s transport.Settle
	for _, body := range bodies {
		s.Send = append(s.Send, transport.Message{Queue: "q", ID: body, Data: []byte(body)})
	}
	return s
}

func claim(t testing.TB, s *store, n int) []transport.Delivery {
	t.Helper()
	got, err := s.Claim(t.Context(), transport.Claim{Queue: "q", Max: n, Lease: time.Hour})
	require.NoError(t, err)
	return got.Deliveries
}

func count(t testing.TB, s *store) transport.Counts {
	t.Helper()
	counts, err := s.Count(t.Context(), "q")
	require.NoError(t, err)
	return counts
}
