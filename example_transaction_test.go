package wasmbus_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

type txKey struct{}

func inTransaction(db *sql.DB) host.Middleware {
	return func(ctx context.Context, a *host.Attempt, next host.Next) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		if err := next(context.WithValue(ctx, txKey{}, tx), a); err != nil {
			a.Rollback() // so that a retry runs every handler again
			return errors.Join(err, tx.Rollback())
		}
		return tx.Commit()
	}
}

// Each attempt gets a database transaction. The next step starts after the commit,
// and the hook after the rollback.
func ExampleWithMiddleware() {
	dir, err := os.MkdirTemp("", "ledger")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	db, err := sql.Open("sqlite", filepath.Join(dir, "ledger.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE ledger (step TEXT)`); err != nil {
		log.Fatal(err)
	}

	// SQLite has one writer, so this insert would fail if an earlier transaction were still open.
	record := func(ctx context.Context, call *host.Call, _ any) error {
		tx, step := ctx.Value(txKey{}).(*sql.Tx), call.Envelope().Type
		var ledger string
		if _, err := tx.ExecContext(ctx, `INSERT INTO ledger VALUES (?)`, step); err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, `SELECT group_concat(step) FROM ledger`).Scan(&ledger); err != nil {
			return err
		}
		fmt.Println(step, "sees", ledger)
		if step == "ship" {
			return errors.New("no courier")
		}
		return nil
	}

	ctx := context.Background()
	bus, err := wasmbus.New(ctx,
		wasmbus.WithDSN("memory://"),
		wasmbus.WithRoute("*"),
		wasmbus.WithMiddleware("transaction", inTransaction(db)),
		wasmbus.WithHandler(host.Func("ledger", "*", record)))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	_, err = bus.Dispatch(ctx, abi.Message{
		Type: "charge", Chain: []abi.Message{{Type: "ship"}}, OnFailure: &abi.Message{Type: "refund"},
	})
	fmt.Println(err)
	// Output:
	// charge sees charge
	// ship sees charge,ship
	// refund sees charge,refund
	// deferred ship failed: ledger: no courier
}
