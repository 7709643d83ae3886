// Package telemetry gives a Go program the traces and metrics of the wasmbus command. A
// program that does not import it links neither OpenTelemetry nor Prometheus.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/internal/product/app"
	"github.com/wasmbus/wasmbus/internal/product/telemetry"
)

// WithTracing gives each attempt a span, outside all middleware. A message joins the
// trace of its traceparent header, or else that of the context it is dispatched with.
func WithTracing(provider trace.TracerProvider) wasmbus.Option {
	return func(spec *app.Spec) { telemetry.Trace(spec, provider) }
}

// NewCollector returns the metrics of bus's messages, counted from now on, and of its
// queues, schedules and webhooks.
func NewCollector(bus *wasmbus.Bus) prometheus.Collector { return telemetry.NewCollector(bus) }

// Handler serves what the command has at /metrics: those of [NewCollector], of bus's plugins
// and of the process. Give it to [wasmbus.RunConfig] or [wasmbus.HTTPHandlerConfig].
func Handler(bus *wasmbus.Bus) http.Handler { return telemetry.Handler(bus) }
