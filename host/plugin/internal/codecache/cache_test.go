package codecache

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// use stores ten bytes under key, and reports whether they were there already.
func use(t *testing.T, c Cache, key string) (hit bool) {
	t.Helper()
	require.NoError(t, c.Use(key, func(dir string) error {
		path := filepath.Join(dir, "code")
		if _, err := os.Stat(path); err == nil {
			hit = true
			return nil
		}
		return os.WriteFile(path, []byte("0123456789"), 0o600)
	}))
	return hit
}

func open(t *testing.T) Cache {
	c, err := Open(t.TempDir())
	require.NoError(t, err)
	return c
}

func TestAnEntryIsReusedUntilItIsDamaged(t *testing.T) {
	c := open(t)
	assert.False(t, use(t, c, "a"))
	assert.True(t, use(t, c, "a"))
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "a", "code"), []byte("0123456780"), 0o600))
	assert.False(t, use(t, c, "a"))
	assert.True(t, use(t, c, "a"))
}

func TestAFailureToWriteFallsBackToNoCache(t *testing.T) {
	c, uncached := open(t), false
	require.NoError(t, c.Use("a", func(dir string) error {
		if uncached = dir == ""; !uncached {
			return errors.New("disk full")
		}
		return nil
	}))
	assert.True(t, uncached)
	left, err := os.ReadDir(c.dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestOldAndSurplusEntriesAreEvicted(t *testing.T) {
	c := open(t)
	age := func(key string, d time.Duration) {
		use(t, c, key)
		require.NoError(t, os.Chtimes(filepath.Join(c.dir, key), time.Time{}, time.Now().Add(-d)))
	}
	age("ancient", maxAge+time.Hour)
	age("older", 3*time.Hour)
	assert.NoDirExists(t, filepath.Join(c.dir, "ancient"))
	age("revived", 4*time.Hour)
	age("recent", time.Hour)
	use(t, c, "revived")

	c.maxSize = 30
	use(t, c, "new")
	assert.NoDirExists(t, filepath.Join(c.dir, "older"))
	for _, key := range []string{"new", "revived", "recent"} {
		assert.DirExists(t, filepath.Join(c.dir, key))
	}
}

func TestAFolderThatOthersCanWriteIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("modes mean nothing on Windows")
	}
	c := open(t)
	require.NoError(t, os.Chmod(c.dir, 0o777))
	_, err := Open(filepath.Dir(c.dir))
	assert.ErrorContains(t, err, "only this user")
}
