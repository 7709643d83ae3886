package sqlite

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
)

func TestAPathIsTakenAsWritten(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my café #1 100%")
	require.NoError(t, os.Mkdir(dir, 0o700))
	absolute := tempPath(t)
	paths := map[string]string{filepath.ToSlash(absolute): absolute, "../up.db": filepath.Join(dir, "..", "up.db")}
	for _, name := range []string{"a.db", "./b.db", "a b.db", "é世.db", "a%20b.db", "50%.db", "a#b.db", "a&mode=ro.db"} {
		paths[name] = filepath.Join(dir, name)
	}
	for written, path := range paths {
		s, err := transport.Open(t.Context(), "sqlite://"+written, transport.Options{Dir: dir})
		require.NoError(t, err)
		commit(t, s.(*store), sending("m"))
		assert.Equal(t, 1, count(t, s.(*store)).Ready, written)
		require.NoError(t, s.Close())
		assert.FileExists(t, path)
	}
}

func TestADrivePathWorksOnlyOnWindows(t *testing.T) {
	for dsn, want := range map[string]string{
		`sqlite://C:/data/a.db`: `C:/data/a.db`, `sqlite:///c:/data/a.db`: `c:/data/a.db`, `sqlite://C:\my data\a.db`: `C:\my data\a.db`,
	} {
		path, err := dsnPath(dsn, "windows")
		require.NoError(t, err)
		assert.Equal(t, want, path)
		_, err = dsnPath(dsn, "linux")
		assert.ErrorContains(t, err, "Windows path")
	}
	assert.Equal(t, "file:///C:/my%20data/a%23.db?x=1", fileURI("C:/my data/a#.db", "x=1"))
}

func TestAWrongDSNSaysWhatToDo(t *testing.T) {
	for dsn, want := range map[string]string{
		"sqlite://": "names a file", "sqlite://a.db?mode=ro": "takes no options", "sqlite://:memory:": "use memory://",
	} {
		_, err := transport.Open(t.Context(), dsn, transport.Options{Dir: t.TempDir()})
		assert.ErrorAs(t, err, new(*transport.DSNError))
		assert.ErrorContains(t, err, want)
	}
	for dsn, want := range map[string]string{"sqlite://missing/a.db": "create its folder", "sqlite://.": "must be a file"} {
		_, err := transport.Open(t.Context(), dsn, transport.Options{Dir: t.TempDir()})
		assert.ErrorContains(t, err, want)
	}
}
