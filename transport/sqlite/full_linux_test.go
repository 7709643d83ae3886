package sqlite

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Unlike a page limit, this fails the write itself, part of the way through a commit.
func TestRecoversFromAWriteThatFails(t *testing.T) {
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	lift := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(lift)

	s := openAt(t, tempPath(t), nil)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: old.Max}))
	recoversFromFull(t, s, "disk I/O error", lift)
}
