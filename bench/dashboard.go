package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
)

// The oldest 1,000 flows are refunds, and the next 499,000 are imports. Those are done. The newest
// 500,000 are orders that wait.
var dashboardLines = []line{
	flowSearch("The list of flows, with 1,000,000 kept", "", "order/"),
	{"The page of the oldest", duration, &workload{"Flow", flowRequest("/v1/flows/refund/0000001?limit=1000", `"outcome":"done"`)}, nil, atMost(1e6)},
	flowSearch("A search for one name", "prefix=import/0000001", "import/0000001"),
	flowSearch("For a prefix of the newest 500,000", "prefix=order/", "order/"),
	flowSearch("For a prefix of 499,000 older ones", "prefix=import/", "import/"),
	flowSearch("For a prefix of the oldest 1,000", "prefix=refund/", "refund/"),
	flowSearch("For a common type", "type=import.row", "import/"),
	flowSearch("For a rare pattern of types", "type=refund.*", "refund/"),
	flowSearch("For a common status", "status=done", "import/"),
	flowSearch("For a common status and a common type that none has together", "status=waiting&type=import.row", ""),
	flowSearch("For a common prefix and a status that none has", "prefix=order/&status=failed", ""),
	flowSearch("For a rare prefix and a common status", "prefix=refund/&status=done", "refund/"),
	flowSearch("For the last hour", "since=1h", "order/"),
	flowSearch("For a common prefix, in a time that has none", "prefix=import/&since=2s", ""),
}

// flowSearch is the line of a list whose first flow's name starts with first, or that is empty.
func flowSearch(label, query, first string) line {
	want := `"flows":[]`
	if first != "" {
		want = `"flows":[{"flow":"` + first
	}
	name := strings.NewReplacer("/", "", "*", "").Replace("List " + query) // it names a profile's file
	return line{label, duration, &workload{name, flowRequest("/v1/flows?limit=25&"+query, want)}, nil, atMost(1e6)}
}

// flowRequest times a request that a page of the dashboard makes, beside a million flows. The
// answer must contain want.
func flowRequest(target, want string) func(*lab) (reading, error) {
	return func(l *lab) (r reading, err error) {
		file, err := l.shared("named.db", l.keepNamedFlows)
		if err != nil {
			return r, err
		}
		bus, err := l.bus(wasmbus.WithDSN("sqlite://" + file))
		if err != nil {
			return r, err
		}
		api, err := bus.HTTPHandler(wasmbus.HTTPHandlerConfig{OwnAuth: true})
		if err != nil {
			return r, err
		}
		return l.timed(1, func() error {
			answer := httptest.NewRecorder()
			api.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, target, nil))
			if answer.Code != http.StatusOK || !strings.Contains(answer.Body.String(), want) {
				return fmt.Errorf("%s was answered with %d and no %s: %.200s", target, answer.Code, want, answer.Body)
			}
			return nil
		})
	}
}

func (l *lab) keepNamedFlows(path string) error {
	return l.keepFlows(path,
		flowKind{abi.Message{Flow: "refund/" + serial, Type: "refund.issue"}, l.scaled(1_000)},
		flowKind{abi.Message{Flow: "import/" + serial, Type: "import.row"}, l.scaled(499_000)},
		waitingOrders(l.scaled(500_000)))
}
