package plugin

import (
	"context"
	"errors"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// A ModuleError says why a file cannot be loaded as a plugin.
type ModuleError struct {
	Path string
	// Import is the import to blame, as "module.name", if there is one.
	Import string
	Err    error
}

func (e *ModuleError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *ModuleError) Unwrap() error { return e.Err }

// RuntimeConfig configures a [Runtime].
type RuntimeConfig struct {
	// CacheDir keeps compiled code between runs. It defaults to $WASMBUS_CACHE, or
	// else a private folder under [os.UserCacheDir]. "off" turns the cache off.
	CacheDir string
}

// A Runtime compiles each distinct module once and shares it between plugins.
type Runtime struct{}

// NewRuntime returns a runtime. A cache that cannot be used only makes it slower.
func NewRuntime(RuntimeConfig) *Runtime { return &Runtime{} }

// Load loads a plugin. An error that the file is to blame for is a [*ModuleError].
func (r *Runtime) Load(_ context.Context, cfg Config) (*Plugin, error) {
	_, err := cfg.withDefaults()
	return nil, errors.Join(err, errors.ErrUnsupported)
}

// Inspect describes the module in a file.
func (r *Runtime) Inspect(context.Context, string) (*Info, error) { return nil, errors.ErrUnsupported }

// Close releases compiled code. Close the plugins first.
func (r *Runtime) Close() error { return nil }

// Info describes a module.
type Info struct {
	// Version is a short hash of the file, and Size its length in bytes.
	Version  string
	Size     int64
	Manifest abi.Manifest
	Imports  []Symbol
	Exports  []Symbol
}

// A Symbol is an import or an export.
type Symbol struct {
	// Module is empty for an export.
	Module, Name string
	// Type is a function's signature, "(i32, i32) -> i32", or "memory", "table" or "global".
	Type string
}

// Stats is a snapshot of a plugin.
type Stats struct {
	Name, Path string
	// Version is a short hash of the module that is serving.
	Version  string
	LoadedAt time.Time
	// Instances counts those alive, and Busy those of them in a call.
	Instances, Busy int
	// Memory is the bytes of linear memory that they hold.
	Memory int64
}

// A Plugin is a loaded module with its pool of instances.
type Plugin struct{}

// Name returns the plugin's name.
func (p *Plugin) Name() string { return "" }

// Handlers returns a handler for each one in the manifest.
func (p *Plugin) Handlers() []host.Handler { return nil }

// Manifest returns what the serving module declares.
func (p *Plugin) Manifest() abi.Manifest { return abi.Manifest{} }

// Stats returns a snapshot.
func (p *Plugin) Stats() Stats { return Stats{} }

// Reload loads the file again if it has changed, and gives swap the new handlers.
// On any error, swap's included, the old module goes on serving.
func (p *Plugin) Reload(context.Context, func([]host.Handler) error) (changed bool, err error) {
	return false, errors.ErrUnsupported
}

// Close releases the plugin's instances as their calls end.
func (p *Plugin) Close() error { return nil }
