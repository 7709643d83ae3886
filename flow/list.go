package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// The length of a page of flows or of history.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// A Filter selects flows. The zero Filter matches every flow.
type Filter struct {
	Status Status
	// Type is a type or a pattern, for the flow's first message.
	Type string
	// Prefix starts the flow's name.
	Prefix string
	// Since leaves out the flows that started before it.
	Since time.Time
	// After is the Cursor of the last flow already seen.
	After string
	// Limit is the most flows to return. [Engine.List] returns one page, so it takes 0 as
	// [DefaultLimit] and stops at [MaxLimit]. The root package's Bus.ListFlows reads page after
	// page, so it takes any number, and 0 as all.
	Limit int
}

// List returns a page of flows, newest first. One that is shorter than the limit is the last.
func (e *Engine) List(ctx context.Context, filter Filter) ([]Summary, error) {
	if err := filter.check(); err != nil {
		return nil, err
	}
	filter.Limit, filter.After = pageLimit(filter.Limit), cleanCursor(filter.After)
	if filter.Prefix == "" {
		return e.search(ctx, filter, (*search).byStatus)
	}
	if flows, err := e.search(ctx, filter, (*search).byFewNames); !errors.Is(err, errManyNames) {
		return flows, err
	}
	if filter.Status == "" && filter.Type == "" {
		return e.search(ctx, filter, (*search).byName)
	}
	// Nothing says whether the prefix or the rest of the filter is the rarer.
	return e.quickest(ctx, filter, (*search).byName, (*search).byStatus)
}

// quickest runs several methods side by side, and returns the answer of the first to finish.
func (e *Engine) quickest(ctx context.Context, filter Filter, methods ...searchMethod) (flows []Summary, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var first sync.Once
	var running sync.WaitGroup
	for _, method := range methods {
		running.Go(func() {
			found, searchErr := e.search(ctx, filter, method)
			first.Do(func() { flows, err = found, searchErr })
			stop()
		})
	}
	running.Wait()
	return flows, err
}

func (q *Filter) check() error {
	if q.Status != "" && !slices.Contains(Statuses(), q.Status) {
		return &host.InvalidError{Field: "status", Reason: fmt.Sprintf("%q is not one of %v", q.Status, Statuses())}
	}
	if q.Type != "" {
		if err := abi.CheckPattern(q.Type); err != nil {
			return &host.InvalidError{Field: "type", Reason: err.Error()}
		}
	}
	if q.Prefix != "" {
		if err := abi.CheckName(q.Prefix); err != nil {
			return &host.InvalidError{Field: "prefix", Reason: err.Error()}
		}
	}
	return nil
}

func pageLimit(limit int) int {
	if limit <= 0 {
		return DefaultLimit
	}
	return min(limit, MaxLimit)
}

// cleanCursor drops what no cursor has, and a store may not take in a query.
func cleanCursor(cursor string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || unicode.IsControl(r) {
			return -1
		}
		return r
	}, cursor)
}
