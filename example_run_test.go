package wasmbus_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/host"
)

// The config has a schedule that sends report.send every second. This run stops after the
// first one, or at Ctrl-C.
func ExampleBus_Run() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	bus, err := wasmbus.Open(ctx, "testdata/scheduled.yaml",
		wasmbus.WithLogger(slog.New(slog.DiscardHandler)),
		wasmbus.WithHandler(host.Func("reports", "report.send", func(context.Context, *host.Call, any) error {
			fmt.Println("sending the report")
			return nil
		})))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	if err := bus.Run(ctx, wasmbus.RunConfig{Worker: host.WorkerConfig{Limit: 1}}); err != nil {
		log.Fatal(err)
	}
	// Output: sending the report
}

// The API and the dashboard share a server with the program's own routes, under /bus/.
func ExampleBus_HTTPHandler() {
	ctx := context.Background()
	bus, err := wasmbus.New(ctx,
		wasmbus.WithDSN("memory://"),
		wasmbus.WithRoute("user.*"),
		wasmbus.WithHTTP(wasmbus.HTTP{Token: "open-sesame"}),
		wasmbus.WithHandler(host.Func("mailer", "user.welcome", welcome)))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	handler, err := bus.HTTPHandler(wasmbus.HTTPHandlerConfig{})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/bus/", http.StripPrefix("/bus", handler))

	request := httptest.NewRequest(http.MethodPost, "/bus/v1/messages/user.welcome", strings.NewReader(`{"name": "Ada"}`))
	request.Header.Set("Authorization", "Bearer open-sesame")
	response := httptest.NewRecorder()
	mux.ServeHTTP(response, request)
	fmt.Println(response.Code)
	// Output:
	// welcome, Ada
	// 200
}

// A program can read and mend the keys that a plugin keeps.
func ExampleBus_State() {
	ctx := context.Background()
	bus, err := wasmbus.New(ctx, wasmbus.WithDSN("memory://"))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	shop := bus.State("shop")
	if err := shop.Set(ctx, "stock/apples", 12, 0); err != nil {
		log.Fatal(err)
	}
	if err := shop.Set(ctx, "banner", "closed today", 24*time.Hour); err != nil {
		log.Fatal(err)
	}
	for entry, err := range shop.List(ctx, "stock/") {
		if err != nil {
			log.Fatal(err)
		}
		count, _ := entry.Value.Int()
		fmt.Println(entry.Key, count)
	}
	// Output: stock/apples 12
}

// A deployment step migrates with an administrator's DSN. It needs no plugin to be built.
func ExampleBus_Migrate() {
	ctx := context.Background()
	bus, err := wasmbus.Open(ctx, "testdata/wasmbus.yaml", wasmbus.WithLazyPlugins())
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	if err := bus.Migrate(ctx); err != nil {
		log.Fatal(err)
	}
	for _, store := range bus.Stores() {
		fmt.Println(store.DSN, "is up to date")
	}
	// Output: memory:// is up to date
}
