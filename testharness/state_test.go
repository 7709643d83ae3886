package testharness_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/testharness"
)

// cents is dollars in JSON, so a whole number could be either.
type cents int64

func (c cents) MarshalJSON() ([]byte, error) { return json.Marshal(float64(c) / 100) }

func (c *cents) UnmarshalJSON(data []byte) error {
	var dollars float64
	err := json.Unmarshal(data, &dollars)
	*c = cents(math.Round(dollars * 100))
	return err
}

func TestStateIsSetAndComparedInTheFormThatItsOwnerUses(t *testing.T) {
	t.Parallel()
	double := host.Func("till/double", "double", func(ctx context.Context, call *host.Call, _ any) error {
		var price cents
		value, err := call.State().Get(ctx, "price")
		err = errors.Join(err, value.Decode(&price))
		return errors.Join(err, call.State().Set("price", 2*price, 0))
	})
	h := testharness.FromPlugin(t, loanDir, testharness.WithPluginConfig("", object{"bureau": "https://b.test"}),
		testharness.WithBusOptions(wasmbus.WithHandler(double)))

	ofHandler := h.State("till")
	ofHandler.Set("price", cents(2000), 0)
	h.Dispatch(abi.Message{Type: "double"})
	h.Consume()
	ofHandler.Assert("price", cents(4000))

	ofPlugin := h.State("loan")
	ofPlugin.Set("price", cents(2000), 0)
	var price cents
	require.NoError(t, ofPlugin.Get("price").DecodeState(&price))
	assert.Equal(t, cents(2000), price)

	written, err := abi.StateValueOf(object{"price": cents(2000), "item": "tea"})
	require.NoError(t, err)
	ofPlugin.Set("order", written, 0)
	ofPlugin.Assert("order", object{"price": cents(2000), "item": "tea"})
	ofPlugin.Assert("order", testharness.Partial(object{"price": cents(2000)}))
}
