package clienttest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/internal/testing/testenv"
)

func needNodePackages(t *testing.T) {
	if _, err := os.Stat("node_modules"); err != nil {
		testenv.Missing(t, "run npm ci in internal/e2e/clienttest")
	}
}

func TestWhatTheSendersLibrariesSignIsTaken(t *testing.T) {
	needNodePackages(t)
	const secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"
	sign := func(body string) (headers map[string]map[string]string) {
		out, _, _ := strings.Cut(run(t, "node", "--no-warnings", "testdata/sign.js", secret, body), "\n")
		require.NoError(t, json.Unmarshal([]byte(out), &headers))
		return headers
	}
	const body = `{ "type": "order paid", "fee": 1.50, "note": "é", "note": "é \ud83d" }`
	signed := sign(body)
	require.Len(t, signed, 5)

	config := "plugins: {p: {path: plugin.wasm}}\nwebhooks:\n"
	for sender := range signed {
		config += fmt.Sprintf("  %s: {signature: %[1]s, type: '%[1]s.{body.type}', secret: [whsec_b2xk, %s]}\n", sender, secret)
	}
	w := startWorker(t, config)
	handler, err := w.HTTPHandler(wasmbus.HTTPHandlerConfig{WebhooksOnly: true})
	require.NoError(t, err)
	post := func(sender, body string, headers map[string]string) *httptest.ResponseRecorder {
		r, answer := httptest.NewRequest(http.MethodPost, "/hooks/"+sender, strings.NewReader(body)), httptest.NewRecorder()
		for name, value := range headers {
			r.Header.Set(name, value)
		}
		handler.ServeHTTP(answer, r)
		return answer
	}

	const handshake = `{"type":"url_verification","challenge":"3eZbrw"}`
	assert.Equal(t, "3eZbrw", post("slack", handshake, sign(handshake)["slack"]).Body.String())
	assert.Equal(t, http.StatusUnauthorized, post("slack", handshake, nil).Code)
	assert.Equal(t, http.StatusOK, post("slack", "ssl_check=1&token=x", nil).Code)

	for sender, headers := range signed {
		assert.Equal(t, http.StatusUnauthorized, post(sender, body+" ", headers).Code, sender)
		if answer := post(sender, body, headers); sender == "slack" {
			assert.Equal(t, "200 ", fmt.Sprint(answer.Code, " ", answer.Body))
		} else {
			require.Equal(t, http.StatusAccepted, answer.Code, answer.Body)
		}
		assert.Equal(t, sender+".order_paid {\"type\":\"order paid\",\"fee\":1.5,\"note\":\"é \uFFFD\"}", w.next())
	}
	assert.Contains(t, w.WebhookRefusals(), wasmbus.WebhookRefusal{Webhook: "slack", Status: 401, Count: 2})
}

func TestTheOpenAPIFilePassesRedocly(t *testing.T) {
	needNodePackages(t)
	assert.Contains(t, run(t, "npm", "run", "lint-openapi"), "is valid")
}
