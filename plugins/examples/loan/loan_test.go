package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/testharness"
)

const scores = "https://bureau.example.com/scores/*"

var (
	application = abi.Message{Type: "loan.apply", Body: Application{ID: "123", Amount: 25000}}
	goodScore   = testharness.Response{JSON: map[string]int{"score": 710}}
	busy        = testharness.Response{Status: 503}
)

func TestAnApplicationIsTakenAtOnceAndScoredLater(t *testing.T) {
	t.Parallel()
	h := testharness.FromConfig(t, "wasmbus.yaml")
	h.StubHTTP("GET", scores, goodScore)

	receipt := h.Dispatch(application)
	h.AssertResult(receipt, Loan{Status: "pending"})
	h.Queued("async").OfType("loan.score").AssertCount(1)

	h.Advance(time.Hour)
	assert.Equal(t, 1, h.Consume("async").Handled)
	h.State("loan").Assert("loan/123", Loan{Status: "approved", Score: 710, DecidedAt: h.Now()})
}

func TestABusyBureauIsAskedAgain(t *testing.T) {
	t.Parallel()
	h := testharness.FromConfig(t, "wasmbus.yaml")
	h.StubHTTP("GET", scores, busy, goodScore)

	h.Dispatch(application)
	h.Consume()

	h.Retried().AssertDelays(10 * time.Second)
	h.Handled().AssertTypes("loan.apply", "loan.score")
}

func TestALoanThatCannotBeScoredIsReferred(t *testing.T) {
	t.Parallel()
	h := testharness.FromConfig(t, "wasmbus.yaml")
	h.StubHTTP("GET", scores, busy)

	h.Dispatch(application)
	h.ExpectFailure(testharness.Match{Type: "loan.score", Error: "answered 503"})
	h.Consume()

	h.AssertRequested(testharness.RequestMatch{URL: scores}, 3)
	h.Parked().AssertTypes("loan.score")
	h.State("loan").Assert("loan/123", Loan{Status: "referred"})
}
