// Package egress makes a plugin's HTTP requests, to the origins that it is allowed.
package egress

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/wasmbus/wasmbus/abi"
)

const (
	// MaxResponse is the most bytes in a response's body, once decompressed.
	MaxResponse  = 8 << 20
	maxHeaders   = 256 << 10
	maxRedirects = 10
	// spareConns is how many connections to an origin a plugin may have beyond its need.
	spareConns = 64
)

// A Client serves one plugin.
type Client struct {
	rules []Rule
	// An origin that is listed exactly may be at any address, and one that only matches
	// a wildcard must be public. They share no connections.
	anywhere, publicOnly http.RoundTripper
}

// New returns a client for so many requests at once. It uses the network, or stub if
// that is not nil.
func New(rules []Rule, atOnce int, stub http.RoundTripper) *Client {
	if stub != nil {
		return &Client{rules: rules, anywhere: stub, publicOnly: stub}
	}
	return &Client{rules: rules, anywhere: newTransport(atOnce, nil), publicOnly: newTransport(atOnce, refusePrivate)}
}

// newTransport sets no proxy, which would reach addresses that were never checked.
func newTransport(atOnce int, control func(network, address string, _ syscall.RawConn) error) *http.Transport {
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: 30 * time.Second, Control: control}).DialContext,
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    10 * time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxIdleConns:           256,
		MaxIdleConnsPerHost:    64,
		MaxResponseHeaderBytes: maxHeaders,
		// A dial outlives its request, so a guest that keeps timing out could use up every socket.
		MaxConnsPerHost: atOnce + spareConns,
	}
}

// refusePrivate sees the very address that is about to be dialled, so a name cannot
// resolve one way for the check and another for the connection.
func refusePrivate(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !public(to.Addr()) {
		return refuse(abi.CodeDenied, "the host is at a loopback, private or link-local address; to reach it, list its exact origin in allow.http")
	}
	return nil
}

// Close drops the idle connections.
func (c *Client) Close() {
	for _, rt := range []http.RoundTripper{c.anywhere, c.publicOnly} {
		if t, ok := rt.(*http.Transport); ok {
			t.CloseIdleConnections()
		}
	}
}

// A refusal is an error that trying again cannot mend.
type refusal struct{ code, reason string }

func (r *refusal) Error() string { return r.reason }

func refuse(code, format string, args ...any) error {
	return &refusal{code: code, reason: fmt.Sprintf(format, args...)}
}

// Do makes a request and follows its redirects.
func (c *Client) Do(ctx context.Context, request *abi.HTTPRequest) (*abi.HTTPResponse, *abi.Fault) {
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	req, err := newRequest(ctx, request)
	if err != nil {
		return nil, &abi.Fault{Code: abi.CodeInvalid, Message: err.Error(), Permanent: true}
	}
	response, err := c.send(req)
	if err == nil {
		return response, nil
	}
	// Only the host is named: the path of a webhook is often its secret.
	fault := &abi.Fault{Code: abi.CodeUnavailable}
	if refused, ok := errors.AsType[*refusal](err); ok {
		fault.Code, fault.Permanent, err = refused.code, true, refused
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		fault.Code, err = abi.CodeTimeout, errors.New("no answer in time")
	}
	fault.Message = fmt.Sprintf("%s %s://%s: %v", req.Method, req.URL.Scheme, req.URL.Host, withoutURL(err))
	return nil, fault
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

func newRequest(ctx context.Context, r *abi.HTTPRequest) (*http.Request, error) {
	method := strings.ToUpper(cmp.Or(r.Method, http.MethodGet))
	// One opens a tunnel, and the other would echo the secret headers.
	if method == http.MethodConnect || method == http.MethodTrace {
		return nil, fmt.Errorf("a plugin cannot use the method %s", method)
	}
	req, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(r.Body))
	if err == nil {
		_, err = originOf(req.URL)
	}
	if err != nil {
		return nil, fmt.Errorf("the request's method or url is wrong: %w", withoutURL(err))
	}
	for name, values := range r.Headers {
		for _, value := range values {
			if err := checkHeader(name, value); err != nil {
				return nil, err
			}
			req.Header.Add(name, value)
		}
	}
	if req.UserAgent() == "" {
		req.Header.Set("User-Agent", "wasmbus")
	}
	return req, nil
}

func checkHeader(name, value string) error {
	switch strings.ToLower(name) {
	case "host", "connection", "upgrade", "transfer-encoding":
		return fmt.Errorf("the header %s is the host's to set", name)
	}
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }) {
		return fmt.Errorf("%.64q is not a header's name", name)
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return fmt.Errorf("the value of the header %.64s has a control character", name)
	}
	return nil
}

func (c *Client) send(req *http.Request) (*abi.HTTPResponse, error) {
	client := http.Client{Transport: gate{c}, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return refuse(abi.CodeLimit, "more than %d redirects", maxRedirects)
		}
		next.Header.Del("Referer") // the last URL may hold a secret
		return nil
	}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxResponse+1))
	if err != nil {
		return nil, err
	}
	if len(body) > MaxResponse {
		return nil, refuse(abi.CodeLimit, "the response is larger than the limit of %d MiB", MaxResponse>>20)
	}
	headers := make(map[string][]string, len(resp.Header))
	for name, values := range resp.Header {
		name = strings.ToLower(name)
		for _, value := range values {
			headers[name] = append(headers[name], strings.ToValidUTF8(value, "\uFFFD"))
		}
	}
	return &abi.HTTPResponse{Status: resp.StatusCode, Headers: headers, Body: body}, nil
}

// A gate checks each hop. It adds the secret headers to a copy of the request, which
// the client never sees and so cannot carry over to a redirect.
type gate struct{ *Client }

func (g gate) RoundTrip(req *http.Request) (*http.Response, error) {
	o, err := originOf(req.URL)
	if err != nil {
		return nil, refuse(abi.CodeDenied, "a redirect leads outside allow.http: %v", err)
	}
	rule, exact := match(g.rules, o)
	if rule == nil {
		return nil, refuse(abi.CodeDenied, "%s is not in the plugin's allow.http", o)
	}
	req = req.Clone(req.Context())
	maps.Copy(req.Header, rule.headers.Clone())
	if exact {
		return g.anywhere.RoundTrip(req)
	}
	return g.publicOnly.RoundTrip(req)
}
