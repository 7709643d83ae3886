// Package remotetest has the checks and benchmarks that the atomic stores on a
// server share, beyond those of transporttest.
package remotetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
)

// Patience is how long to wait for what should happen at once.
const Patience = 30 * time.Second

// Open opens a store for the length of a test.
func Open(t testing.TB, dsn string) transport.Store {
	t.Helper()
	store, err := transport.Open(t.Context(), dsn, transport.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

// Commit requires every settle to succeed.
func Commit(t testing.TB, store transport.Store, settles ...transport.Settle) {
	t.Helper()
	for _, r := range store.Commit(t.Context(), settles) {
		if r.Err != nil {
			t.Fatal(r.Err)
		}
	}
}

// Send is a settle that sends one message for each of data.
func Send(queue string, data ...string) (s transport.Settle) {
	for _, d := range data {
		s.Send = append(s.Send, transport.Message{Queue: queue, Data: []byte(d)})
	}
	return s
}

// Claim leases up to n messages for an hour.
func Claim(t testing.TB, store transport.Store, queue string, n int) []transport.Delivery {
	t.Helper()
	got, err := store.Claim(t.Context(), transport.Claim{Queue: queue, Max: n, Lease: time.Hour})
	require.NoError(t, err)
	return got.Deliveries
}

// Acks returns a settle for each delivery.
func Acks(deliveries []transport.Delivery) []transport.Settle {
	settles := make([]transport.Settle, len(deliveries))
	for i := range deliveries {
		settles[i].Lease = &deliveries[i].Lease
	}
	return settles
}

// Data returns what each delivery holds.
func Data(deliveries []transport.Delivery) (data []string) {
	for _, d := range deliveries {
		data = append(data, string(d.Data))
	}
	return data
}

// Watch returns a function that waits for a wake. The store's first wake, which
// says that it is now watching, has already been taken.
func Watch(t testing.TB, store transport.Store, queue string) (await func()) {
	t.Helper()
	woken := make(chan struct{}, 1)
	t.Cleanup(store.Watch(queue, func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}))
	await = func() {
		t.Helper()
		select {
		case <-woken:
		case <-time.After(Patience):
			t.Fatal("the watcher was not woken")
		}
	}
	await()
	return await
}
