package server

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/abi/abijson"
	"github.com/wasmbus/wasmbus/internal/testing/testenv"
)

func TestAWebhooksSignalLetsAFlowGoOn(t *testing.T) {
	s := newSite(t, `webhooks: {packed: {signal: "packed/{body.order.id}", signature: github, secret: open-sesame}}`)
	_, err := s.app.Bus.DispatchAll(t.Context(), parse(t,
		`{"type": "job.echo", "chain": [{"wait": "packed/17", "timeout": "1h", "as": "packed"}, {"type": "ship"}]}`))
	require.NoError(t, err)

	const body = `{"order":{"id":17},"boxes":2}`
	deliver := func(body string) answer {
		return s.do("POST /hooks/packed", body, fromGitHub("open-sesame", "", "", body)...)
	}
	assert.Equal(t, "body.order.id", expect[problem](t, 400, deliver("{}")).Field)
	assert.Regexp(t, `"signal":"(delivered|kept)"`, deliver(body).Body)
	assert.Contains(t, deliver(body).Body, `"signal":"`+abi.SignalDuplicate)

	eventually(t, func() bool { return len(s.stored("held")) == 1 })
	assert.Equal(t, body, string(abijson.AppendValue(nil, s.stored("held")[0].Results["packed"])))
}

func TestAWebhooksKeyHoldsBackItsNextDelivery(t *testing.T) {
	s := newSite(t, `webhooks: {crm: {type: job.wait, key: "{body.customer}"}, other: {type: job.echo, key: "{X-Customer}"}}`)
	expect[abi.Receipt](t, 202, s.do("POST /hooks/crm", `{"customer":7}`))
	<-s.waiting
	expect[abi.Receipt](t, 202, s.do("POST /hooks/other", `{}`, "X-Customer: 7"))
	queued := s.stored("async")
	require.Len(t, queued, 1, "the second waits for its key")
	assert.Equal(t, "7", queued[0].Key)

	close(s.release)
	assert.Equal(t, []string{"job.wait", "job.echo"}, []string{<-s.handled, <-s.handled})
}

func TestADeliveryThatLacksItsKeyIsTakenAndLogged(t *testing.T) {
	s := newSite(t, `webhooks: {crm: {type: crm.event, key: "customer/{body.customer}"}}`)
	var logs testenv.Buffer
	s.app.Log = slog.New(slog.NewTextHandler(&logs, nil))
	expect[abi.Receipt](t, 202, s.do("POST /hooks/crm", `{"customer":7}`))
	assert.Empty(t, logs.String())

	expect[abi.Receipt](t, 202, s.do("POST /hooks/crm", `{"client":7}`))
	assert.Regexp(t, `level=WARN .* webhook=crm total=1 .*body.customer`, logs.String())
	stored := s.stored("held")
	require.Len(t, stored, 2)
	assert.Equal(t, []string{"customer/7", ""}, []string{stored[0].Key, stored[1].Key})
}
