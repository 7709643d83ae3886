package config

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/wasmbus/wasmbus/internal/redact"
)

// A DSN points at a store. It prints without its password.
type DSN struct {
	URL  string
	Line int
}

// Scheme returns the part before "://", in lower case.
func (d DSN) Scheme() string {
	scheme, _, _ := strings.Cut(d.URL, "://")
	return strings.ToLower(scheme)
}

// IsSync reports whether messages are handled as they are sent, and never stored.
func (d DSN) IsSync() bool { return d.Scheme() == "sync" }

// IsLocal reports whether the store is a file on this machine, or less.
func (d DSN) IsLocal() bool { return d.IsSync() || d.Scheme() == "sqlite" || d.Scheme() == "memory" }

func (d DSN) String() string {
	var shown strings.Builder
	at := 0
	for _, span := range d.secretSpans() {
		shown.WriteString(d.URL[at:span[0]] + redact.Mark)
		at = span[1]
	}
	return shown.String() + d.URL[at:]
}

// passwords returns the DSN's secrets, as written and unescaped.
func (d DSN) passwords() (found []string) {
	for _, span := range d.secretSpans() {
		written := d.URL[span[0]:span[1]]
		found = append(found, written)
		if plain, err := url.PathUnescape(written); err == nil {
			found = append(found, plain)
		}
	}
	return found
}

var secretParameter = regexp.MustCompile(`(?i)[?&][a-z_]*(?:password|token|secret)=([^&]+)`)

// secretSpans finds the secrets without parsing the URL, since a password with a
// character that needed escaping must be hidden too.
func (d DSN) secretSpans() (spans [][2]int) {
	start := strings.Index(d.URL, "://") + len("://")
	if d.IsLocal() || start < len("://") {
		return nil
	}
	parameters := secretParameter.FindAllStringSubmatchIndex(d.URL, -1)
	end := len(d.URL)
	if len(parameters) > 0 {
		end = parameters[0][0]
	}
	if at := strings.LastIndex(d.URL[:end], "@"); at > start {
		if colon := strings.Index(d.URL[start:at], ":"); colon >= 0 {
			spans = append(spans, [2]int{start + colon + 1, at})
		} else if strings.Contains(d.Scheme(), "nats") || d.Scheme() == "tls" {
			spans = append(spans, [2]int{start, at}) // a lone name is a token there
		}
	}
	for _, p := range parameters {
		spans = append(spans, [2]int{p[2], p[3]})
	}
	return spans
}
