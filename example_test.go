package wasmbus_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/retry"
)

type User struct {
	Name string `json:"name"`
}

func welcome(_ context.Context, call *host.Call, user User) error {
	fmt.Println("welcome,", user.Name)
	return call.SetResult(len(user.Name))
}

// A config file names the stores, the routes and the plugins. Options add Go code to it.
func ExampleOpen() {
	ctx := context.Background()
	bus, err := wasmbus.Open(ctx, "testdata/wasmbus.yaml",
		wasmbus.WithHandler(host.Func("mailer", "user.welcome", welcome)))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	receipt, err := bus.Dispatch(ctx, abi.Message{Type: "user.welcome", Body: User{Name: "Ada"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("sent to", receipt.Transports)

	if err := bus.Work(ctx, host.WorkerConfig{UntilIdle: true}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// sent to [mail]
	// welcome, Ada
}

// An inline message is handled inside Dispatch, which returns each handler's result.
func ExampleNew() {
	ctx := context.Background()
	bus, err := wasmbus.New(ctx,
		wasmbus.WithDSN("memory://"),
		wasmbus.WithRoute("user.*"),
		wasmbus.WithHandler(host.Func("mailer", "user.welcome", welcome)))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	receipt, err := bus.Dispatch(ctx, abi.Message{Type: "user.welcome", Body: User{Name: "Grace"}})
	if err != nil {
		log.Fatal(err)
	}
	letters, _ := receipt.Results[0].Value.Int()
	fmt.Println(receipt.Results[0].Handler, "returned", letters)
	// Output:
	// welcome, Grace
	// mailer returned 5
}

// A worker runs a chain, retries the step that fails, and then fires the hook.
func Example_worker() {
	ctx := context.Background()
	bus, err := wasmbus.New(ctx,
		wasmbus.WithDSN("memory://"),
		wasmbus.WithTransport(wasmbus.Transport{Name: "async", Retry: &retry.Policy{MaxRetries: 1}}),
		wasmbus.WithRoute("*", "async"),
		wasmbus.WithLogger(slog.New(slog.DiscardHandler)),
		wasmbus.WithHandler(host.Func("shop", "order.*", func(_ context.Context, call *host.Call, _ any) error {
			if call.Envelope().Type == "order.ship" {
				return errors.New("no courier")
			}
			return nil
		})))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	_, err = bus.Dispatch(ctx, abi.Message{
		Type:      "order.charge",
		Chain:     []abi.Message{{Type: "order.ship"}, {Type: "order.thank"}},
		OnFailure: &abi.Message{Type: "order.refund"},
	})
	if err != nil {
		log.Fatal(err)
	}

	bus.Observe(func(e host.Event) {
		if e.Kind == host.Handled || e.Kind == host.Failed || e.Kind == host.Parked {
			fmt.Println(e.Envelope.Type, e.Kind)
		}
	})
	if err := bus.Work(ctx, host.WorkerConfig{Concurrency: 1, Drain: true}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// order.charge handled
	// order.ship failed
	// order.ship failed
	// order.ship parked
	// order.refund handled
}
