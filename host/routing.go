package host

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wasmbus/wasmbus/abi"
)

type routes struct {
	exact map[string][]*endpoint
	// patterns is sorted longest first, so that the first match is the best.
	patterns []patternRoute
	given    map[string][]string
}

type patternRoute struct {
	pattern string
	to      []*endpoint
}

func (b *Bus) setRoutes(given map[string][]string) error {
	b.routes = routes{exact: map[string][]*endpoint{}, given: maps.Clone(given)}
	for _, pattern := range slices.Sorted(maps.Keys(given)) {
		to, err := b.resolve(given[pattern])
		if err = cmp.Or(abi.CheckPattern(pattern), err); err != nil {
			return fmt.Errorf("route %q: %w", pattern, err)
		}
		if strings.HasSuffix(pattern, "*") {
			b.routes.patterns = append(b.routes.patterns, patternRoute{pattern, to})
		} else {
			b.routes.exact[pattern] = to
		}
	}
	slices.SortStableFunc(b.routes.patterns, func(x, y patternRoute) int { return len(y.pattern) - len(x.pattern) })
	return nil
}

func (b *Bus) resolve(names []string) ([]*endpoint, error) {
	var to []*endpoint
	for _, name := range names {
		e, err := b.endpoint(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(to, e) {
			to = append(to, e)
		}
	}
	return to, nil
}

func (r *routes) lookup(typ string) []*endpoint {
	if to, ok := r.exact[typ]; ok {
		return to
	}
	for _, route := range r.patterns {
		if abi.MatchType(route.pattern, typ) {
			return route.to
		}
	}
	return nil
}

// Routes returns the routing table, as configured.
func (b *Bus) Routes() map[string][]string { return maps.Clone(b.routes.given) }

// Route returns the transports that a type is routed to. None means inline.
func (b *Bus) Route(typ string) []string { return names(b.routes.lookup(typ)) }

// route returns where env goes, or why it cannot go there. None means inline.
// followed says that a step comes after it.
func (b *Bus) route(env *abi.Envelope, followed bool) ([]*endpoint, *InvalidError) {
	if _, err := b.stack(env.Bus); err != nil {
		return nil, invalid("bus", "%v", err)
	}
	to := b.routes.lookup(env.Type)
	if env.Transports != nil {
		var err error
		if to, err = b.resolve(env.Transports); err != nil {
			return nil, invalid("transports", "%v", err)
		}
	}

	if followed && len(to) > 1 {
		return nil, invalid("transports", "%s goes to %s, so the steps after it would run more than once; give it one transport",
			env.Type, list(names(to)))
	}
	if env.Delay > 0 && runsAtOnce(to) {
		return nil, invalid("delay", "%s runs at once and has no queue to wait in; route it to a transport with a store", env.Type)
	}
	if env.Unique != nil && (runsAtOnce(to) || slices.ContainsFunc(to, func(e *endpoint) bool { return !e.store.features.Unique })) {
		return nil, invalid("unique", "%s goes where no store can keep its key; route it to SQLite, PostgreSQL or Redis", env.Type)
	}
	return to, nil
}

// runsAtOnce reports whether a message with these transports is handled at send time.
func runsAtOnce(to []*endpoint) bool {
	return len(to) == 0 || slices.ContainsFunc(to, (*endpoint).sync)
}

func names(endpoints []*endpoint) []string {
	var names []string
	for _, e := range endpoints {
		names = append(names, e.Name)
	}
	return names
}

func list(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
