// Loan is an example plugin. An application is checked inline, so that the applicant gets
// an answer at once, and is then scored from a queue, since the credit bureau can be down.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/wasmbus/wasmbus/sdk"
)

const (
	minAmount = 500
	// A loan is approved from this score, plus one point for each amountPerPoint asked.
	baseScore      = 600
	amountPerPoint = 500
)

func init() {
	sdk.Require("state", "http")
	sdk.HandleResult("loan.apply", apply, sdk.Name("apply"))
	sdk.HandleResult("loan.score", score, sdk.Name("score"))
	sdk.Handle("loan.refer", refer, sdk.Name("refer"))
}

func main() {}

// An Application is the body of all three messages.
type Application struct {
	ID     string `json:"id"`
	Amount int    `json:"amount"`
}

// A Loan is what state keeps for an application, and each handler's result.
type Loan struct {
	Status    string    `json:"status"`
	Score     int       `json:"score,omitempty"`
	DecidedAt time.Time `json:"decided_at,omitzero"`
}

func (a Application) key() string { return "loan/" + a.ID }

func apply(c *sdk.Context, a Application) (loan Loan, err error) {
	var maxAmount int
	if _, err := c.Config("max_amount", &maxAmount); err != nil {
		return loan, sdk.Permanent(err)
	}
	if a.ID == "" {
		return loan, sdk.WithCode(sdk.Permanent(errors.New("an application needs an id")), "id")
	}
	if a.Amount < minAmount || a.Amount > maxAmount {
		return loan, sdk.WithCode(sdk.Permanent(fmt.Errorf("the amount must be from %d to %d", minAmount, maxAmount)), "amount")
	}
	if known, err := c.State.Get(a.key(), &loan); known || err != nil {
		return loan, err
	}
	c.Dispatch(sdk.Message{Type: "loan.score", Body: a, OnFailure: &sdk.Message{Type: "loan.refer", Body: a}})
	loan.Status = "pending"
	return loan, c.State.Set(a.key(), loan)
}

func score(c *sdk.Context, a Application) (loan Loan, err error) {
	// A message can come twice, and each enquiry leaves a mark on the applicant's file.
	if _, err := c.State.Get(a.key(), &loan); err != nil || !loan.DecidedAt.IsZero() {
		return loan, err
	}
	if loan.Score, err = askBureau(c, a.ID); err != nil {
		return loan, err
	}
	loan.Status, loan.DecidedAt = "declined", time.Now()
	if loan.Score >= baseScore+a.Amount/amountPerPoint {
		loan.Status = "approved"
	}
	c.Log.Info("decided", "loan", a.ID, "status", loan.Status)
	return loan, c.State.Set(a.key(), loan)
}

func askBureau(c *sdk.Context, id string) (int, error) {
	var bureau string
	if _, err := c.Config("bureau", &bureau); err != nil {
		return 0, sdk.Permanent(err)
	}
	resp, err := c.HTTP(sdk.HTTPRequest{URL: bureau + "/scores/" + url.PathEscape(id)})
	if err != nil {
		return 0, err
	}
	if resp.Status != 200 {
		return 0, fmt.Errorf("the bureau answered %d", resp.Status)
	}
	var answer struct{ Score *int }
	if err := json.Unmarshal(resp.Body, &answer); err != nil || answer.Score == nil {
		return 0, errors.New("the bureau's answer has no score")
	}
	return *answer.Score, nil
}

// refer is the hook of loan.score. It leaves the application for a person to decide.
func refer(c *sdk.Context, a Application) error {
	c.Log.Warn("referred to an underwriter", "loan", a.ID, "why", c.FailedError().Message)
	return c.State.Set(a.key(), Loan{Status: "referred"})
}
