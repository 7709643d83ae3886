// Package remote has what the stores that run on a server share.
package remote

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// Features is what an atomic store on a server declares. MaxSize keeps a request well under the
// 1 GB that PostgreSQL and Redis take.
var Features = transport.Features{
	Atomic: true, List: true, Find: true, State: true, Unique: true, Rate: true, Timeouts: true, MaxSize: 256 << 20,
}

// CheckUserinfo refuses a DSN whose password seems to hold a character that ends it
// early. The rest would pass for a host, a path or a parameter, and show up in errors.
func CheckUserinfo(dsn string) error {
	_, rest, _ := strings.Cut(dsn, "://")
	end := strings.IndexAny(rest+"/", "/?#")
	path, query, _ := strings.Cut(rest[end:], "?")
	stray := strings.Count(rest[:end], "@") > 1 || strings.Contains(path, "@")
	for param := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(param, "=")
		stray = stray || strings.Contains(name, "@")
	}
	if stray {
		return &transport.DSNError{Reason: "the DSN has an @ out of place; in a user or a password, " +
			"write @ as %40, / as %2F, ? as %3F and # as %23"}
	}
	return nil
}

// Micros rounds up, so that nothing ends early.
func Micros(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return int64((d-1)/time.Microsecond) + 1
}

// NewToken returns a positive lease token. It is random, as a counter would repeat
// after a crash undid a claim.
func NewToken() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// UniqueName joins the parts of a unique key unambiguously. Stores keep the result.
func UniqueName(queue, typ, key string) []byte {
	return fmt.Appendf(nil, "%d:%s%d:%s%s", len(queue), queue, len(typ), typ, key)
}

// CutUniqueName is the inverse of [UniqueName]. It reports false for a name of another queue.
func CutUniqueName(name, queue string) (typ, key string, ok bool) {
	rest, ofQueue := strings.CutPrefix(name, fmt.Sprintf("%d:%s", len(queue), queue))
	digits, rest, _ := strings.Cut(rest, ":")
	n, err := strconv.ParseUint(digits, 10, 31)
	if !ofQueue || err != nil || int(n) > len(rest) {
		return "", "", false
	}
	return rest[:n], rest[n:], true
}

// TooLarge reports whether a batch holds more data than one request should. A client makes
// several copies of a request as it encodes it, and a larger one would save no time.
func TooLarge(settles []transport.Settle) bool {
	size := 0
	for i := range settles {
		for _, m := range settles[i].Send {
			size += len(m.Data)
		}
		for _, w := range settles[i].Writes {
			size += len(w.Data)
		}
	}
	return size > 4<<20
}

// CommitHalves commits a batch of two or more settles in two parts.
func CommitHalves(ctx context.Context, store transport.Store, settles []transport.Settle) []transport.Result {
	half := len(settles) / 2
	return append(store.Commit(ctx, settles[:half]), store.Commit(ctx, settles[half:])...)
}
