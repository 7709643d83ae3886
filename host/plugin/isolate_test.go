package plugin

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/host/plugin/internal/child"
	"github.com/wasmbus/wasmbus/internal/testing/wasmtest"
)

// TestMain lets the test binary be its own compiler. Only the tests that call isolate use that.
func TestMain(m *testing.M) {
	IsolateCompiler()
	isolated.Store(false)
	os.Exit(m.Run())
}

// isolate holds for the rest of a test, which must not be parallel.
func isolate(t *testing.T, limits child.Limits) {
	usual := compileLimits
	compileLimits = func(int) child.Limits { return limits }
	isolated.Store(true)
	t.Cleanup(func() {
		compileLimits = usual
		isolated.Store(false)
	})
}

func TestAModuleThatPassesALimitOfCompilingIsRefusedAndTheOldOneServes(t *testing.T) {
	slow := wasmtest.SlowToCompile(4000).Bytes(t)
	for want, limits := range map[string]child.Limits{
		"more memory than the limit of 64": {Time: 5 * time.Minute, Memory: 64 << 20},
		"longer than the limit of 200ms":   {Time: 200 * time.Millisecond, Memory: 1 << 30},
	} {
		t.Run(want, func(t *testing.T) {
			path := wasmtest.File(t, wasmtest.Plugin{}.Bytes(t))
			r := loadRig(t, NewRuntime(RuntimeConfig{CacheDir: t.TempDir()}), Config{Path: path})
			isolate(t, limits)
			require.NoError(t, os.WriteFile(path, slow, 0o600))
			_, err := r.reload()
			assert.ErrorAs(t, err, new(*ModuleError))
			assert.ErrorContains(t, err, want)
			r.result("any")
		})
	}
}

func TestAChildCompilesWithOrWithoutACache(t *testing.T) {
	isolate(t, compileLimits(0))
	dir, wasm := t.TempDir(), wasmtest.Plugin{}.Bytes(t)
	for _, cacheDir := range []string{dir, "off"} {
		loadRig(t, NewRuntime(RuntimeConfig{CacheDir: cacheDir}), Config{Path: wasmtest.File(t, wasm)}).result("any")
	}

	// The child must leave just what the parent looks for, or the parent would compile again.
	fromChild := t.TempDir()
	require.NoError(t, child.Run(compileLimits(0), fromChild, wasm))
	before, _ := filepath.Glob(filepath.Join(fromChild, "*", "*"))
	m := &module{}
	m.Binary = wasm
	require.NoError(t, m.build(t.Context(), fromChild))
	after, _ := filepath.Glob(filepath.Join(fromChild, "*", "*"))
	assert.Len(t, before, 1)
	assert.Equal(t, before, after)

	_, err := uncached().Load(t.Context(), Config{Path: wasmtest.File(t, wasmtest.Plugin{Handle: "(i32.add)"}.Bytes(t))})
	assert.ErrorContains(t, err, "not a valid module")
	assert.ErrorContains(t, err, "i32.add")
}
