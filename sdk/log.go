package sdk

import (
	"context"
	"log/slog"
	"maps"
	"strings"

	"github.com/wasmbus/wasmbus/abi"
)

var logger = slog.New(logHandler{})

// A logHandler passes records to the host, which decides what to keep. Groups
// become dotted names.
type logHandler struct {
	index  *int
	prefix string
	fields map[string]string
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	if r.NumAttrs() > 0 {
		h.fields = h.copyFields()
		r.Attrs(func(a slog.Attr) bool {
			addField(h.fields, h.prefix, a)
			return true
		})
	}
	_, err := call(&abi.Call{Op: abi.OpLog, Index: h.index, Level: levelName(r.Level), Text: r.Message, Fields: h.fields})
	return err
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.fields = h.copyFields()
	for _, a := range attrs {
		addField(h.fields, h.prefix, a)
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	if name != "" {
		h.prefix += name + "."
	}
	return h
}

func (h logHandler) copyFields() map[string]string {
	fields := map[string]string{}
	maps.Copy(fields, h.fields)
	return fields
}

func addField(fields map[string]string, prefix string, a slog.Attr) {
	switch value := a.Value.Resolve(); {
	case value.Kind() == slog.KindGroup:
		if a.Key != "" {
			prefix += a.Key + "."
		}
		for _, member := range value.Group() {
			addField(fields, prefix, member)
		}
	case a.Key != "":
		fields[strings.ToValidUTF8(prefix+a.Key, "\uFFFD")] = value.String()
	}
}

func levelName(level slog.Level) string {
	switch {
	case level >= slog.LevelError:
		return "error"
	case level >= slog.LevelWarn:
		return "warn"
	case level >= slog.LevelInfo:
		return "info"
	}
	return "debug"
}
