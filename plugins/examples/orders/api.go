package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/sdk"
)

// post calls the shop's API, and decodes its answer unless that is nil. The host adds
// the token, so the plugin never holds it.
func post(c *sdk.Context, path string, request, answer any) error {
	var origin string
	if _, err := c.Config("api", &origin); err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	// A handler can run twice. Its message's id stays the same, so the API can tell.
	headers := map[string][]string{"Idempotency-Key": {c.ID}, "Content-Type": {"application/json"}}
	resp, err := c.HTTP(sdk.HTTPRequest{Method: "POST", URL: origin + path, Headers: headers, Body: body})
	switch {
	case err != nil:
		return err
	case resp.Status == 429:
		// A busy API says nothing about the order, so it costs no retry.
		seconds, _ := strconv.ParseInt(strings.Join(resp.Headers["retry-after"], ""), 10, 32)
		return sdk.Snooze(time.Duration(max(seconds, 1)) * time.Second)
	case resp.Status >= 500:
		return fmt.Errorf("%s answered %d", path, resp.Status)
	case resp.Status >= 300:
		return sdk.Permanent(fmt.Errorf("%s was refused with %d: %.200s", path, resp.Status, resp.Body))
	case answer == nil:
		return nil
	}
	return json.Unmarshal(resp.Body, answer)
}
