// Command order is the Go guest of this package's tests and benchmarks.
package main

import (
	"time"

	"github.com/wasmbus/wasmbus/sdk"
)

type order struct {
	ID       int64   `json:"id"`
	Customer string  `json:"customer"`
	Currency string  `json:"currency"`
	Total    float64 `json:"total"`
	Items    []item  `json:"items"`
}

type item struct {
	SKU      string  `json:"sku"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

func price(_ *sdk.Context, o order) (order, error) {
	o.Total = 0
	for _, it := range o.Items {
		o.Total += float64(it.Quantity) * it.Price
	}
	return o, nil
}

var hoard [][]byte

func misbehave(_ *sdk.Context, how string) error {
	for {
		switch how {
		case "panic":
			panic("boom")
		case "sleep":
			time.Sleep(time.Hour)
		case "hoard":
			hoard = append(hoard, make([]byte, 1<<20))
		}
	}
}

func init() {
	sdk.HandleResult("queued.go", price)
	sdk.Handle("misbehave", misbehave)
}

func main() {}
