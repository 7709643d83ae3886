package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/sdk"
)

// A Notice is a line for the channel, as Slack's and Mattermost's webhooks take it.
type Notice struct {
	Text string `json:"text"`
}

// Anyone can open an issue, so a title such as "<!channel>" must stay text.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func post(c *sdk.Context, n Notice) error {
	var url string
	if _, err := c.Config("webhook", &url); err != nil {
		return err
	}
	if url == "" {
		c.Log.Info("no webhook is set, so this notice goes nowhere else", "text", n.Text)
		return nil
	}
	body, err := json.Marshal(Notice{Text: escape.Replace(n.Text)})
	if err != nil {
		return err
	}
	resp, err := c.HTTP(sdk.HTTPRequest{
		Method: "POST", URL: url, Body: body,
		Headers: map[string][]string{"Content-Type": {"application/json"}, "Idempotency-Key": {c.ID}},
	})
	if err != nil || resp.Status/100 == 2 {
		return err
	}
	err = fmt.Errorf("the webhook answered %d", resp.Status)
	if resp.Status == 408 || resp.Status == 429 || resp.Status >= 500 {
		return sdk.RetryAfter(err, retryAfter(resp))
	}
	return sdk.Permanent(err)
}

// retryAfter reads seconds or a date. Zero leaves the wait to the transport's policy.
func retryAfter(resp *sdk.HTTPResponse) time.Duration {
	value := strings.Join(resp.Headers["retry-after"], "")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := time.Parse(time.RFC1123, value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// lost is the hook. The notice is parked too, so `wasmbus failed retry` can still send it.
func lost(c *sdk.Context, _ sdk.Value) error {
	var n Notice
	if err := c.FailedBody(&n); err != nil {
		return err
	}
	c.Log.Error("a notice did not get through", "text", n.Text, "attempts", c.Failed.Attempts, "error", c.FailedError().Message)
	return c.State.Add("lost", 1)
}
