package webhook

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
)

// request takes headers such as "Name: value".
func request(body string, headers ...string) *Request {
	r := &Request{Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return r
}

func verify(signature, secret string, r *Request, now time.Time) error {
	_, err := (&Webhook{Signature: signature, Secrets: []string{"whsec_b2xk", secret}}).Accept(r, now)
	return err
}

// The vectors are those that GitHub's manual and the Standard Webhooks libraries publish.
func TestSignaturesMatchThePublishedVectors(t *testing.T) {
	r := request("Hello, World!", "X-Hub-Signature-256: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17")
	assert.NoError(t, verify("github", "It's a Secret to Everybody", r, time.Time{}))
	assert.NoError(t, verify("github", "It's a Secret to Everybody\n", r, time.Time{}))

	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	sent := time.Unix(1614265330, 0)
	for _, signature := range []string{"standard", "gitlab"} {
		r = request(`{"test": 2432232314}`, "Webhook-Id: msg_p5jXN8AQM9LWM0D4loKWxJek", "Webhook-Timestamp: 1614265330",
			"Webhook-Signature: v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")
		assert.NoError(t, verify(signature, secret, r, sent.Add(maxSkew)))
		assert.ErrorContains(t, verify(signature, secret, r, sent.Add(maxSkew+time.Second)), "five minutes")
		assert.ErrorContains(t, verify(signature, secret, r, sent.Add(-maxSkew-time.Second)), "five minutes")
		r.Body = append(r.Body, ' ')
		assert.ErrorIs(t, verify(signature, secret, r, sent), errMismatch)
	}
}

func TestGitLabsSecretTokenIsComparedAsItIs(t *testing.T) {
	assert.NoError(t, verify("gitlab", "s3cret", request("{}", "X-Gitlab-Token: s3cret"), time.Now()))
	assert.ErrorIs(t, verify("gitlab", "s3cret", request("{}", "X-Gitlab-Token: s3cre"), time.Now()), errMismatch)
	assert.ErrorContains(t, verify("gitlab", " ", request("{}"), time.Now()), "needs the header X-Gitlab-Token")
}

func TestAnHMACOfTheUsersOwnForm(t *testing.T) {
	w := Webhook{Signature: "hmac", Secrets: []string{"key"}, HMAC: HMAC{
		Header: "X-Sig", Prefix: "v2:", Algorithm: "sha512", Encoding: "base64", Signed: "{body}@{X-Time}", Timestamp: "X-Time",
	}}
	require.NoError(t, w.HMAC.Check())
	now := time.Unix(1_800_000_000, 0)
	accept := func(signedTime, sentTime string) error {
		mac := hmac.New(sha512.New, []byte("key"))
		mac.Write([]byte("{X-Time}@" + signedTime))
		_, err := w.Accept(request("{X-Time}", "X-Time: "+sentTime, "X-Sig: v2:"+base64.StdEncoding.EncodeToString(mac.Sum(nil))), now)
		return err
	}
	for _, at := range []string{"1800000000", "1800000000123", now.Format(time.RFC3339)} {
		assert.NoError(t, accept(at, at))
	}
	assert.ErrorContains(t, accept("1700000000", "1700000000"), "five minutes")
	assert.ErrorIs(t, accept("1700000000", "1800000000"), errMismatch)
}

func TestStampsComeFromAnyPartOfTheRequest(t *testing.T) {
	w := Webhook{Name: "shop", Type: "shop.{body.event.type|X-Event}", Key: "{query.store}/{body.lines.1.sku}", Unique: "{body.id}", UniqueFor: time.Hour}
	r := request(`{"id":9007199254740993,"event":{"type":"order paid"},"lines":[null,{"sku":"A 1"}]}`)
	r.Query = "store=north%2B&x=%zz"
	m, err := w.Message(r)
	require.NoError(t, err)
	assert.Equal(t, []string{"shop.order_paid", "north+/A 1"}, []string{m.Type, m.Key})
	assert.Equal(t, &abi.Unique{Key: "shop:9007199254740993", For: time.Hour}, m.Unique)

	m, err = w.Message(request(`id=7&event=x`, "X-Event: Push Hook", "Content-Type: application/x-www-form-urlencoded"))
	require.NoError(t, err)
	assert.Equal(t, []string{"shop.Push_Hook", "", "shop:7"}, []string{m.Type, m.Key, m.Unique.Key})

	for _, body := range []string{``, `{}`, `{"id":null}`, `{"id":{}}`, `[7]`, `{"id":`} {
		_, err = w.Message(request(body, "X-Event: e"))
		assert.EqualError(t, err, "body.id: the request has no text or number there", body)
	}
}

func TestARawWebhookKeepsWhatAHandlerNeedsToCheckIt(t *testing.T) {
	w := Webhook{Type: "in.{body.type}", Raw: true, Query: true, Headers: []string{"X-Sig"}}
	r := request(`{ "type": "a", "fee": 1.50 }`, "X-Sig: abc")
	r.Query = "b=2&a=%20"
	m, err := w.Message(r)
	require.NoError(t, err)
	assert.Equal(t, abi.Message{Type: "in.a", Body: r.Body, Headers: map[string]string{"X-Sig": "abc", "Query-String": "b=2&a=%20"}}, m)
}

func TestEveryRefusalIsCountedAndFewAreLogged(t *testing.T) {
	var refusals Tally[Refusal]
	kind, start, logged := Refusal{"stripe", 401}, time.Now(), []int{}
	for second := range 25 {
		if total, log := refusals.Add(kind, start.Add(time.Duration(second)*time.Second)); log {
			logged = append(logged, total)
		}
	}
	assert.Equal(t, []int{1, 11, 21}, logged)
	assert.Equal(t, map[Refusal]int{kind: 25}, refusals.Counts())
}
