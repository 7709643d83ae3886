package wasmbus

import (
	"context"
	"net/http"

	"github.com/wasmbus/wasmbus/internal/product/server"
)

// HTTPHandlerConfig describes a [Bus.HTTPHandler]. The zero value works.
type HTTPHandlerConfig struct {
	// Metrics, if not nil, is served at /metrics. Package telemetry has the handler that the
	// command uses.
	Metrics http.Handler
	// WebhooksOnly serves the config's webhooks and nothing else, for a public address.
	WebhooksOnly bool
	// OwnAuth says that the program lets only operators reach the handler, so it asks for no
	// token. It still refuses what another site's page makes a browser send, and still checks
	// webhooks' signatures.
	OwnAuth bool
}

// HTTPHandler returns the API, the webhooks, the health checks and the dashboard, for a
// program to mount on its own server. To serve them under a prefix, strip it:
//
//	mux.Handle("/bus/", http.StripPrefix("/bus", handler))
//
// A request needs the config's token, which [WithHTTP] can set. With no token, only requests
// from this machine are answered. The health checks cover the stores, and the workers that
// [Bus.Run] and [Bus.Work] have started. The dashboard records its charts from now until
// [Bus.Close].
func (b *Bus) HTTPHandler(cfg HTTPHandlerConfig) (http.Handler, error) {
	if err := b.LoadPlugins(context.Background()); err != nil {
		return nil, err
	}
	return server.Mount(b.app, b.workers, server.Options{Metrics: cfg.Metrics, WebhooksOnly: cfg.WebhooksOnly, OwnAuth: cfg.OwnAuth})
}
