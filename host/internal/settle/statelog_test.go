package settle

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
)

func TestALogOfAnyLengthAnswersAsAPlainListDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var log StateLog
		var writes []transport.Write
		reads := map[transport.Key]transport.Entry{}
		for step := range int64(5 * maxScanned) {
			key := transport.Key{Scope: "s", Name: strconv.Itoa(random.IntN(2 * maxScanned))}
			entry, seen := log.Seen(key)
			require.Equal(t, reads[key], entry)
			if !seen {
				reads[key] = transport.Entry{Key: key, Int: step, Version: random.Uint64N(2)}
				log.Read(reads[key])
			} else if random.IntN(2) == 0 {
				log.ForgetMissing(key)
				if entry.Version == 0 {
					delete(reads, key)
				}
			}
			require.ElementsMatch(t, slices.Collect(maps.Values(reads)), slices.Collect(log.AllSeen()))

			writes = append(writes, transport.Write{Key: key, Int: step})
			log.Write(writes[len(writes)-1])
			if random.IntN(6) == 0 {
				writes = writes[:max(0, len(writes)-random.IntN(6))]
				log.Rewind(len(writes))
			}

			var last []transport.Write
			for i, w := range writes {
				if !slices.ContainsFunc(writes[i+1:], func(later transport.Write) bool { return later.Key == w.Key }) {
					last = append(last, w)
				}
			}
			require.Equal(t, last, slices.Collect(log.AllPending()))
			for key := range reads {
				w, pending := log.Pending(key)
				i := slices.IndexFunc(last, func(w transport.Write) bool { return w.Key == key })
				require.True(t, pending == (i >= 0) && (!pending || w.Int == last[i].Int), "%v after %v", key, writes)
			}
		}
	}
}
