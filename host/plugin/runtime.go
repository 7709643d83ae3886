package plugin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/tetratelabs/wazero"

	"github.com/wasmbus/wasmbus/host/plugin/internal/codecache"
	"github.com/wasmbus/wasmbus/host/plugin/internal/meter"
	"github.com/wasmbus/wasmbus/internal/text/units"
)

const maxFile = 256 << 20

// RuntimeConfig configures a [Runtime].
type RuntimeConfig struct {
	// CacheDir keeps compiled code between runs. It defaults to $WASMBUS_CACHE, or
	// else a private folder under [os.UserCacheDir]. "off" turns the cache off.
	CacheDir string
}

// A Runtime compiles each distinct module once and shares it between plugins. It is
// safe for concurrent use.
type Runtime struct {
	cache func() (codecache.Cache, error)
	warn  sync.Once
	seed  maphash.Seed

	mu sync.Mutex
	// latest keeps, for each path, the module last seen there.
	latest map[string]*compilation
}

type compilation struct {
	fingerprint uint64
	done        chan struct{}
	module      *module
	err         error
}

// A module is compiled code. It has a wazero runtime to itself, so that the garbage
// collector frees all of it when the last plugin or handler that uses it has gone.
type module struct {
	meter.Module // without its Binary
	hash         string
	size         int64
	runtime      wazero.Runtime
	compiled     wazero.CompiledModule
	lastStart    atomic.Pointer[recordedStart]
}

func (m *module) version() string { return m.hash[:12] }

// NewRuntime returns a runtime. A cache that cannot be used only makes it slower.
func NewRuntime(cfg RuntimeConfig) *Runtime {
	dir := cmp.Or(cfg.CacheDir, os.Getenv("WASMBUS_CACHE"))
	return &Runtime{
		cache:  sync.OnceValues(func() (codecache.Cache, error) { return openCache(dir) }),
		seed:   maphash.MakeSeed(),
		latest: map[string]*compilation{},
	}
}

func openCache(dir string) (codecache.Cache, error) {
	switch dir {
	case "off":
		return codecache.Cache{}, nil
	case "":
		base, err := os.UserCacheDir()
		if err != nil {
			return codecache.Cache{}, err
		}
		dir = filepath.Join(base, "wasmbus")
	}
	return codecache.Open(dir)
}

// Close lets go of compiled code. Plugins that are still open keep theirs.
func (r *Runtime) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.latest)
	return nil
}

// module returns the compiled form of what is now in a file.
func (r *Runtime) module(ctx context.Context, path string, log *slog.Logger) (*module, error) {
	wasm, err := readModule(path)
	if err != nil {
		return nil, moduleError(path, err)
	}
	cache, err := r.cache()
	if err != nil {
		r.warn.Do(func() {
			log.WarnContext(ctx, "compiled code is not cached; set WASMBUS_CACHE to a private folder", "error", err)
		})
	}
	c := r.compilation(path, wasm, cache)
	select {
	case <-c.done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c.err != nil {
		return nil, moduleError(path, c.err)
	}
	return c.module, nil
}

func readModule(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w; build the plugin, or correct its path", fs.ErrNotExist)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a file; name a .wasm file")
	case info.Size() > maxFile:
		return nil, fmt.Errorf("larger than the limit of %s for a module", units.FormatSize(maxFile))
	}
	return os.ReadFile(path)
}

// compilation finds or starts the compilation of some bytes. A keyed hash tells them
// apart, since SHA-256 would cost a second load more than its instance does.
func (r *Runtime) compilation(path string, wasm []byte, cache codecache.Cache) *compilation {
	fingerprint := maphash.Bytes(r.seed, wasm)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.latest {
		if c.fingerprint == fingerprint && c.err == nil {
			r.latest[path] = c
			return c
		}
	}
	c := &compilation{fingerprint: fingerprint, done: make(chan struct{})}
	r.latest[path] = c
	go func() {
		defer close(c.done)
		m, err := compile(wasm, cache)
		r.mu.Lock()
		defer r.mu.Unlock()
		c.module, c.err = m, err
	}()
	return c
}

func compile(wasm []byte, cache codecache.Cache) (*module, error) {
	hash := make(chan string, 1)
	go func() { hash <- digest(wasm) }()
	metered, err := meter.Rewrite(wasm)
	if err != nil {
		return nil, explainFormat(err)
	}
	if err := checkSymbols(metered); err != nil {
		return nil, err
	}
	m := &module{Module: *metered, size: int64(len(wasm))}
	dropGarbage()
	err = cache.Use(digest(m.Binary)[:32], func(cacheDir string) error {
		if !isLimitError(err) { // another folder would not help with that
			err = m.buildWithinLimits(cacheDir)
		}
		return err
	})
	if isLimitError(err) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("not a valid module: %w", err)
	}
	m.hash, m.Binary = <-hash, nil
	dropGarbage()
	return m, nil
}

func digest(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:])
}

// build makes the machine code, with wazero's cache in cacheDir if that is set.
func (m *module) build(ctx context.Context, cacheDir string) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the compiler gave up: %v", p)
		}
	}()
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return err
		}
		config = config.WithCompilationCache(cache)
	}
	m.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	if err := provideImports(ctx, m.runtime); err != nil {
		return err
	}
	m.compiled, err = m.runtime.CompileModule(ctx, m.Binary)
	return err
}
