package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/wasmbus/wasmbus/host/plugin/internal/child"
	"github.com/wasmbus/wasmbus/internal/text/units"
)

// maxCompilers bounds the functions that are compiled at once, as each takes memory.
const maxCompilers = 2

// isolated is set once the program has called IsolateCompiler.
var isolated atomic.Bool

// IsolateCompiler makes this program compile each module in a child process, and refuse a
// module that takes more than 2 minutes or 1 GiB there. For each MiB of the module, those
// limits grow by 10 seconds and 32 MiB. Without it, a module that is slow to compile can
// take all of the program's memory.
//
// Call it first in main. The child is a copy of the program, in which IsolateCompiler
// compiles the module and exits, so the program's init functions run there too.
func IsolateCompiler() {
	child.Serve(func(cacheDir string, wasm []byte) error {
		m := &module{}
		m.Binary = wasm
		// Only a child compiles on several cores, as a panic in one of those goroutines ends the
		// process. Collecting garbage sooner wins back some of the memory that this takes.
		debug.SetGCPercent(25)
		ctx := experimental.WithCompilationWorkers(context.Background(), min(runtime.GOMAXPROCS(0), maxCompilers))
		return m.build(ctx, cacheDir)
	})
	isolated.Store(true)
}

// compileLimits is a variable so that tests can lower it.
var compileLimits = func(size int) child.Limits {
	return child.Limits{Time: 2*time.Minute + time.Duration(size>>20)*10*time.Second, Memory: 1<<30 + int64(size>>20)*32<<20}
}

// dropGarbage comes after each stage of loading a module. Each leaves several times the
// module's size, which would otherwise add up to a small worker's peak of memory. It is
// only for a program that has asked for bounds, as a large heap takes long to collect.
func dropGarbage() {
	if isolated.Load() {
		debug.FreeOSMemory()
	}
}

// A limitError refuses a module that passed a limit of compiling.
type limitError struct{ reason string }

func (e *limitError) Error() string {
	return "compiling it " + e.reason + "; build it with optimisation on, or split its largest function"
}

// buildWithinLimits is build, with the work done in a child process where that is possible.
// The child leaves the machine code in a folder, from which build then only loads it.
func (m *module) buildWithinLimits(cacheDir string) error {
	if cached, _ := os.ReadDir(cacheDir); len(cached) > 0 || !isolated.Load() {
		return m.build(context.Background(), cacheDir)
	}
	if cacheDir != "" {
		return m.buildInChild(cacheDir)
	}
	if dir, err := os.MkdirTemp("", "wasmbus-compile-"); err == nil {
		defer os.RemoveAll(dir)
		if err := m.buildInChild(dir); err == nil || isLimitError(err) {
			return err
		}
	}
	// With no folder to write to, the child only shows that compiling again here is safe.
	return m.buildInChild("")
}

func (m *module) buildInChild(cacheDir string) error {
	limits := compileLimits(len(m.Binary))
	switch err := child.Run(limits, cacheDir, m.Binary); {
	case err == nil || errors.Is(err, child.ErrNotStarted):
		return m.build(context.Background(), cacheDir)
	case errors.Is(err, child.ErrTime):
		return &limitError{fmt.Sprintf("takes longer than the limit of %v", limits.Time)}
	case errors.Is(err, child.ErrMemory):
		return &limitError{"takes more memory than the limit of " + units.FormatSize(limits.Memory)}
	case errors.Is(err, child.ErrPanic):
		return fmt.Errorf("the compiler failed: %w", err)
	case errors.Is(err, child.ErrDied):
		return &limitError{fmt.Sprintf("failed, most likely for lack of memory: %v", err)}
	default:
		return err
	}
}

func isLimitError(err error) bool {
	_, ok := errors.AsType[*limitError](err)
	return ok
}
