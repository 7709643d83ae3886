package wasmbus_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin"
)

// A Go handler and a Wasm one can take the same message.
func ExampleWithPlugin() {
	dir, err := os.MkdirTemp("", "greeter")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	module := filepath.Join(dir, "greeter.wasm")
	build := exec.Command("go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", module, "./testdata/greeter")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := build.CombinedOutput(); err != nil {
		log.Fatalf("%v: %s", err, output)
	}

	ctx := context.Background()
	bus, err := wasmbus.New(ctx,
		wasmbus.WithDSN("memory://"),
		wasmbus.WithRoute("user.*"),
		wasmbus.WithPlugin(plugin.Config{Path: module, Memory: 64 << 20}),
		wasmbus.WithHandler(host.Func("mailer", "user.welcome", welcome)))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	receipt, err := bus.Dispatch(ctx, abi.Message{Type: "user.welcome", Body: User{Name: "Ada"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range receipt.Results {
		var value any
		if err := result.Value.Decode(&value); err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Handler, "returned", value)
	}
	// Output:
	// welcome, Ada
	// mailer returned 3
	// greeter/user.welcome returned Hello, Ada!
}
