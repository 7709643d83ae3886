package transport

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func register(t *testing.T, scheme string, open Opener) {
	Register(scheme, open)
	t.Cleanup(func() { delete(openers, scheme) })
}

func TestOpenPassesTheDSNToItsScheme(t *testing.T) {
	down := errors.New("down")
	register(t, "one", func(_ context.Context, dsn string, opts Options) (Store, error) {
		assert.Equal(t, "ONE://Host/a://b", dsn)
		assert.Equal(t, "dir", opts.Dir)
		assert.NotZero(t, opts.Now())
		return nil, down
	})
	_, err := Open(t.Context(), "ONE://Host/a://b", Options{Dir: "dir"})
	assert.Same(t, down, err)
	assert.Panics(t, func() { Register("one", nil) })
}

func TestOpenRefusesADSNWithoutShowingItsPassword(t *testing.T) {
	for _, scheme := range []string{"two", "one"} {
		register(t, scheme, func(context.Context, string, Options) (Store, error) { return nil, nil })
	}
	for dsn, want := range map[string]string{
		"three://user:secret@host": `unknown scheme "three"; this program has one, two`,
		"user:secret@host":         "a DSN starts with a scheme",
		"":                         "a DSN starts with a scheme",
	} {
		_, err := Open(t.Context(), dsn, Options{})
		require.ErrorAs(t, err, new(*DSNError))
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
}
