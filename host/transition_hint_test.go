package host_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
)

func TestAGuessCommitsOnlyIfItIsRight(t *testing.T) {
	stored, wrong := abi.Value("\x66stored"), abi.Value("\x65wrong")
	for name, c := range map[string]struct {
		guess                 abi.Value
		list, picky, readOnly bool
		// seen is what each run of the transition gets, on a store that checks guesses.
		seen []abi.Value
	}{
		"a right one":                  {guess: stored, seen: []abi.Value{stored}},
		"a wrong one":                  {guess: wrong, seen: []abi.Value{wrong, stored}},
		"one that leads to an error":   {guess: wrong, picky: true, seen: []abi.Value{wrong, stored}},
		"one whose key is not written": {guess: stored, readOnly: true, seen: []abi.Value{stored, stored}},
		"one that is followed by List": {guess: stored, list: true, seen: []abi.Value{stored, stored}},
	} {
		t.Run(name, func(t *testing.T) {
			Databases(t, func(t *testing.T, r *Rig) {
				require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
					tr.Set(ownKey("k"), stored, 0)
					return nil
				}))
				var seen []abi.Value
				require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
					tr.Expect(ownKey("k"), c.guess)
					value, err := tr.Get(r.Ctx, ownKey("k"))
					require.NoError(t, err)
					seen = append(seen, value)
					tr.Set(ownKey("copy"), value, 0)
					if !c.readOnly {
						tr.Set(ownKey("k"), value, 0)
					}
					switch {
					case c.list:
						_, err = tr.List(r.Ctx, ".test", "", "", 10)
					case c.picky && string(value) != string(stored):
						err = errors.New("it is damaged")
					}
					return err
				}))
				want := []abi.Value{stored}
				if r.Store.Features().Guess {
					want = c.seen
				}
				assert.Equal(t, want, seen)
				require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
					value, err := tr.Get(r.Ctx, ownKey("copy"))
					assert.Equal(t, stored, value)
					return err
				}))
			})
		})
	}
}
