// Package server is a worker's HTTP side: the API, webhooks, health and the dashboard.
// openapi.yaml describes every route, and docs/http.md is the manual.
package server

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/product/app"
	"github.com/wasmbus/wasmbus/internal/product/dashboard"
	"github.com/wasmbus/wasmbus/internal/product/webhook"
)

const defaultClientTimeout = time.Minute

// Options holds what the config does not. The zero value works.
type Options struct {
	// Metrics, if not nil, is served at /metrics.
	Metrics http.Handler
	// Grace is how long stopping waits for requests in flight.
	Grace time.Duration
	// ClientTimeout bounds sending a request, and reading its answer. Headers get a sixth of it.
	ClientTimeout time.Duration

	// Loaded, if not nil, is closed once the plugins are loaded. Until then Serve answers the
	// health checks, and other requests wait.
	Loaded <-chan struct{}

	// WebhooksOnly makes Mount leave out every other route.
	WebhooksOnly bool
	// OwnAuth means that the program which mounts the routes decides who may use them.
	OwnAuth bool
}

// A Worker is what the health checks ask.
type Worker interface {
	Health(context.Context) error
}

// A Server answers requests for one bus: on ports of its own after [Listen], or on another
// program's after [Mount].
type Server struct {
	app  *app.App
	opts Options
	// main and hooksOnly are nil if the config has no such address.
	main, hooksOnly net.Listener

	access    access
	hooks     map[string]*webhook.Webhook
	dashboard *dashboard.Dashboard
	// keyless counts, by webhook, the deliveries that lacked a part of their key.
	keyless webhook.Tally[string]
	// Anyone can send a request that claims to be signed, so those have a budget apart.
	trusted, anonymous budget
	pings              singleflight.Group
	selections         savedSelections[host.Selection]
	purges             savedSelections[savedPurge]

	worker Worker
	// stopping is closed when Serve begins to stop.
	stopping <-chan struct{}
	// work outlives a request, so that a client that hangs up leaves no chain half run.
	work context.Context
}

func newServer(a *app.App, opts Options) (*Server, error) {
	opts.Grace = cmp.Or(opts.Grace, host.DefaultGrace)
	opts.ClientTimeout = cmp.Or(opts.ClientTimeout, defaultClientTimeout)
	hooks, err := newWebhooks(a)
	if err != nil {
		return nil, err
	}
	s := &Server{app: a, opts: opts, access: newAccess(a.Config.HTTP), hooks: hooks}
	s.selections.count = func(parked *host.Selection) int { return parked.Count }
	s.purges.count = func(queued *savedPurge) int { return queued.Count }
	s.trusted.limit, s.anonymous.limit = 2*s.requestLimit(), s.requestLimit()
	return s, nil
}

// Mount returns the routes as a handler, which works until the app is closed. The app's
// plugins must be loaded.
func Mount(a *app.App, worker Worker, opts Options) (http.Handler, error) {
	s, err := newServer(a, opts)
	if err != nil {
		return nil, err
	}
	s.access.mounted, s.access.ownAuth = true, opts.OwnAuth
	work, cancelWork := context.WithCancel(context.Background())
	s.worker, s.work = worker, work
	var recording sync.WaitGroup
	routes := s.hookRoutes()
	if !opts.WebhooksOnly {
		routes, s.dashboard = s.routes(), dashboard.New(a)
		recording.Go(func() { s.dashboard.Record(work) })
	}
	a.OnClose(func() {
		cancelWork()
		recording.Wait()
		s.Close()
	})
	return s.handler(routes), nil
}
