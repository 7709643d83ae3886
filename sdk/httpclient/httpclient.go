// Package httpclient lets a plugin use net/http, and the API clients built on it,
// through its host. It makes a module larger and slower to load than [sdk.HTTP] does.
package httpclient

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/wasmbus/wasmbus/sdk"
)

// New returns a client that uses [Transport].
func New() *http.Client { return &http.Client{Transport: Transport{}} }

// Transport is an [http.RoundTripper] that makes its requests with [sdk.HTTP]. Bodies
// are held whole in memory, and the host follows redirects. A request obeys its
// context's deadline, but cannot be cancelled once it has begun.
type Transport struct{}

// RoundTrip returns a refusal by the host as an [*sdk.Error].
func (Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	call := sdk.HTTPRequest{Method: req.Method, URL: req.URL.String(), Headers: req.Header}
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if call.Body, err = io.ReadAll(req.Body); err != nil {
			return nil, fmt.Errorf("reading the request's body: %w", err)
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	if deadline, ok := req.Context().Deadline(); ok {
		call.Timeout = max(time.Until(deadline), time.Millisecond)
	}
	answer, err := sdk.HTTP(call)
	if err != nil {
		return nil, err
	}
	header := make(http.Header, len(answer.Headers))
	for name, values := range answer.Headers {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", answer.Status, http.StatusText(answer.Status)), StatusCode: answer.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: header, Request: req,
		Body: io.NopCloser(bytes.NewReader(answer.Body)), ContentLength: int64(len(answer.Body)),
	}, nil
}
