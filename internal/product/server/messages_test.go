package server

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/abi/abijson"
)

const (
	post       = "POST /v1/messages"
	asCBOR     = "Content-Type: application/cbor"
	sloppy     = "X-Sloppy: yes"
	exactValue = `{"z":18446744073709551617,"2":"007","1":9007199254740993}`
)

func bodyOf(env *abi.Envelope) string { return string(abijson.AppendValue(nil, env.Body)) }

func TestARoutedMessageIsDurableWhenAccepted(t *testing.T) {
	s := newSite(t, "")
	receipt := expect[abi.Receipt](t, 202, s.do(post, `{"type":"a","body":`+exactValue+`,"delay":"1h","chain":[{"type":"b"}]}`))
	assert.Equal(t, []string{"held"}, receipt.Transports)
	stored := s.stored("held")
	require.Len(t, stored, 1)
	assert.Equal(t, receipt.ID, stored[0].ID)
	assert.Equal(t, exactValue, bodyOf(stored[0]))
	assert.Equal(t, time.Hour, stored[0].Delay)
}

func TestATimeDelaysMessagesThatHaveNoDelay(t *testing.T) {
	s := newSite(t, "")
	at := time.Now().Add(48 * time.Hour).Truncate(time.Second)
	zoned := at.In(time.FixedZone("", 2*60*60)).Format(time.RFC3339)
	expect[[]abi.Receipt](t, 202, s.do(post+"?at="+url.QueryEscape(zoned), `[{"type":"a"}, {"type":"own","delay":"1h"}]`))
	expect[abi.Receipt](t, 202, s.do(post+"/b?at="+at.UTC().Format("2006-01-02T15:04:05"), `{}`))
	expect[abi.Receipt](t, 202, s.do(post+"/past?at=2001-01-01", `{}`))
	refusal := expect[problem](t, 400, s.do(post+"/c?at="+zoned, `{}`))
	assert.Equal(t, "at", refusal.Field)
	assert.Contains(t, refusal.Detail, "%2B")
	for _, route := range []string{post + "?at=2999-01-01", post + "?at=2999-01-01&wait=1s"} {
		assert.Equal(t, "at", expect[problem](t, 400, s.do(route, `{"parallel":[{"type":"a"}]}`)).Field)
	}
	assert.Equal(t, "at", expect[problem](t, 400, s.do(post+"/now.echo?at=2999-01-01", `{}`)).Field)
	assert.Equal(t, "delay", expect[problem](t, 400, s.do(post+"?at=2999-01-01", `{"type":"now.echo","delay":"1h"}`)).Field)

	stored := map[string]*abi.Envelope{}
	for _, env := range s.stored("held") {
		stored[env.Type] = env
	}
	require.Len(t, stored, 4)
	for _, typ := range []string{"a", "b"} {
		assert.WithinRange(t, stored[typ].SentAt.Add(stored[typ].Delay), at.Add(-time.Millisecond), at.Add(time.Minute))
	}
	assert.Equal(t, time.Hour, stored["own"].Delay)
	assert.Zero(t, stored["past"].Delay)
}

func TestManyMessagesComeInEveryForm(t *testing.T) {
	cbor := []byte{0x82}
	for _, m := range []abi.Message{{Type: "a", Body: 1}, {Type: "b", Body: 2}} {
		cbor, _ = m.AppendCBOR(cbor)
	}
	const a, b = `{"type":"a","body":1}`, `{"type":"b","body":2}`
	utf16 := "\xff\xfe" + strings.Join(strings.Split("["+a+","+b+"]", ""), "\x00") + "\x00"
	s := newSite(t, "")
	for i, form := range [][]string{
		{" [" + a + ",\n" + b + "]\n"},
		{a + "\r\n\r\n" + b, "Content-Type: application/x-ndjson"},
		{string(cbor), asCBOR},
		{a + b, "Content-Type: application/x-www-form-urlencoded", sloppy},
		{"\xef\xbb\xbf[" + a + "," + b + "]", sloppy},
		{utf16, sloppy},
	} {
		receipts := expect[[]abi.Receipt](t, 202, s.do(post, form[0], form[1:]...))
		stored := s.stored("held")[2*i:]
		require.Len(t, stored, 2)
		for j, env := range stored {
			assert.Equal(t, []string{receipts[j].ID, "ab"[j : j+1], fmt.Sprint(j + 1)}, []string{env.ID, env.Type, bodyOf(env)})
		}
	}
	assert.Equal(t, "[]\n", s.do(post, "[]").Body)
}

func TestABareBodyTakesItsTypeFromThePath(t *testing.T) {
	s := newSite(t, "")
	expect[abi.Receipt](t, 202, s.do(post+"/a", `[1,2]`))
	expect[abi.Receipt](t, 202, s.do(post+"/b", "\x83\x01\x02\x03", asCBOR))
	expect[abi.Receipt](t, 202, s.do(post+"/c", ""))
	var got []string
	for _, env := range s.stored("held") {
		got = append(got, env.Type+" "+bodyOf(env))
	}
	assert.Equal(t, []string{"a [1,2]", "b [1,2,3]", "c null"}, got)
}

func TestAnInlineMessageAnswersWithItsResults(t *testing.T) {
	a := newSite(t, "").do(post+"/now.echo", exactValue)
	assert.Equal(t, 200, a.Status)
	assert.Contains(t, a.Body, `"results":[{"handler":"echo","value":`+exactValue+`}]`)
}

func TestAnInlineFailureSaysWhoFailedAndWhatWasDone(t *testing.T) {
	s := newSite(t, "http: {token: hunter2-hunter2}")
	const auth = "Authorization: Bearer hunter2-hunter2"
	p := expect[problem](t, 422, s.do(post, `[{"type":"a"},{"type":"now.fatal","id":"x"},{"type":"b"}]`, auth))
	assert.Equal(t, []handlerError{{ID: "x", Type: "now.fatal", Handler: "fatal", Kind: abi.KindPermanent, Message: "no such order"}}, p.Errors)
	assert.Len(t, p.Receipts, 3)
	assert.Len(t, s.stored("held"), 2)

	a := s.do(post, `{"type":"now.echo","chain":[{"type":"now.flaky","headers":{"error":"hunter2-hunter2"}}]}`, auth)
	assert.Equal(t, "now.flaky", expect[problem](t, 500, a).Errors[0].Type)
	assert.NotContains(t, a.Body, "hunter2")
}

func TestAMistakeNamesItsFieldAndStoresNothing(t *testing.T) {
	s := newSite(t, "")
	for _, c := range []struct{ path, body, field, detail string }{
		{"", ``, "", "empty"},
		{"", `{"type":"a"`, "", "not JSON"},
		{"", `[{"type":"a"}`, "", "not JSON"},
		{"", `[{"type":"a"}] {"type":"b"}`, "", "follows"},
		{"", `{"type":"a"}}`, "", "follows"},
		{"", `{"type":"a","dely":"1s"}`, "dely", `"delay"`},
		{"", `{"type":"a","attempt":3}`, "attempt", "host"},
		{"", `{"type":"a","transports":["asnyc"]}`, "transports", `"async"`},
		{"", `[{"type":"a"},{"type":"b","chain":[{"type":"c","delay":5}]}]`, "[1].chain[0].delay", "unit"},
		{"", `[{"type":"a"},{"type":"now.echo","delay":"1s"}]`, "[1].delay", "no queue"},
		{"", `[{"type":"a"},7]`, "[1]", "a number"},
		{"/a", `{"k":1,"k":2}`, "body", "k"},
		{"/a%20b", `1`, "type", "space"},
		{"/a?delay=1h", `1`, "delay", "unknown parameter; known: at, wait"},
	} {
		p := expect[problem](t, 400, s.do(post+c.path, c.body))
		assert.True(t, strings.HasPrefix(p.Field, c.field), "%s: %+v", c.body, p)
		assert.Contains(t, p.Detail, c.detail, c.body)
	}
	assert.Equal(t, "body", expect[problem](t, 400, s.do(post+"/a", "\x83\x01", asCBOR)).Field)
	expect[problem](t, 400, s.do(post, "\x82\xa0", asCBOR))
	expect[problem](t, 415, s.do(post, `<a/>`, "Content-Type: text/xml"))
	expect[problem](t, 415, s.do(post, `{"type":"a"}`, "Content-Encoding: gzip"))
	assert.Empty(t, s.stored("held"))
}

func TestSizeLimitsHoldOnBothSides(t *testing.T) {
	s := newSite(t, "max_message_size: 4KiB")
	expect[abi.Receipt](t, 202, s.do(post+"/a", `"`+strings.Repeat("x", 3900)+`"`))
	assert.Contains(t, expect[problem](t, 413, s.do(post+"/a", `"`+strings.Repeat("x", 4096)+`"`)).Detail, "4KiB")

	most := strings.Repeat(`{"type":"a"}`, maxMessages)
	messages, _, err := decodeMessages([]byte(most), formatJSON)
	require.NoError(t, err)
	assert.Len(t, messages, maxMessages)
	expect[problem](t, 413, s.do(post, most+`{"type":"a"}`))
	expect[problem](t, 413, s.do(post, "\x99\x27\x11"+strings.Repeat("\xa0", maxMessages+1), asCBOR))

	assert.Contains(t, s.raw("POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 33554433\r\n\r\n"), "limit of 32MiB")
	assert.Len(t, s.stored("held"), 1)
}

func TestAnIdempotencyKeyStoresOneMessage(t *testing.T) {
	s := newSite(t, "")
	receipts := make([]abi.Receipt, 20)
	var senders sync.WaitGroup
	for i := range receipts {
		key := []string{`Idempotency-Key: k1`, `Idempotency-Key: "k1"`}[i%2]
		senders.Go(func() { receipts[i] = expect[abi.Receipt](t, 202, s.do(post+"/a", "1", key)) })
	}
	senders.Wait()
	stored, firsts := s.stored("held"), 0
	require.Len(t, stored, 1)
	for _, r := range receipts {
		assert.Equal(t, stored[0].ID, r.ID)
		if !r.Duplicate {
			firsts++
		}
	}
	assert.Equal(t, 1, firsts)

	const list = `[{"type":"a"},{"type":"a"}]`
	first := expect[[]abi.Receipt](t, 202, s.do(post, list, "Idempotency-Key: k2"))
	again := expect[[]abi.Receipt](t, 202, s.do(post, list, "Idempotency-Key: k2"))
	assert.Equal(t, []abi.Receipt{{ID: first[0].ID, Duplicate: true}, {ID: first[1].ID, Duplicate: true}}, again)
	assert.Len(t, s.stored("held"), 3)
}

func TestAnIdempotencyKeyThatCannotHoldIsRefused(t *testing.T) {
	s := newSite(t, "")
	for _, c := range []struct{ body, key, field string }{
		{`{"type":"now.echo"}`, "k", idempotencyHeader},
		{`{"type":"a"}`, "", idempotencyHeader},
		{`{"type":"a"}`, strings.Repeat("k", 256), idempotencyHeader},
		{`{"type":"a","unique":{"key":"u","for":"1h"}}`, "k", "unique"},
	} {
		assert.Equal(t, c.field, expect[problem](t, 400, s.do(post, c.body, "Idempotency-Key: "+c.key)).Field)
	}
	assert.Empty(t, s.handled)
}

func TestAMessageJoinsItsRequestsTraceUnlessItHasOne(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	s := newSite(t, "")
	s.do(post, `[{"type":"a"},{"type":"b","headers":{"traceparent":"own"}}]`, "traceparent: "+parent, "tracestate: v=1")
	s.do(post+"/c", "1", "traceparent: nonsense", "tracestate: v=1")
	stored := s.stored("held")
	require.Len(t, stored, 3)
	assert.Equal(t, map[string]string{"traceparent": parent, "tracestate": "v=1"}, stored[0].Headers)
	assert.Equal(t, map[string]string{"traceparent": "own"}, stored[1].Headers)
	assert.Empty(t, stored[2].Headers)
}

func FuzzDecodeMessages(f *testing.F) {
	f.Add([]byte(`[{"type":"a","body":[1]},{"type":"b"}]`), false)
	f.Add([]byte("\x81\xa1\x64type\x61a"), true)
	f.Fuzz(func(t *testing.T, data []byte, cbor bool) {
		messages, many, err := decodeMessages(data, map[bool]format{false: formatJSON, true: formatCBOR}[cbor])
		if err != nil {
			assert.Contains(t, []int{400, 413}, problemOf(err).Status)
		} else if !many {
			assert.Len(t, messages, 1)
		}
	})
}
