package scenario

import (
	"bytes"
	"encoding/base64"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/internal/textfile"
	"github.com/wasmbus/wasmbus/internal/yamlfile"
)

// Package yamlfile reads only what JSON can hold. So a !!binary scalar passes through it as
// text that starts with this noncharacter, and becomes a byte string afterwards.
const binaryMark = "\uFDD0"

var binaryTag = regexp.MustCompile(`!!binary(\s+(?:["']|[|>][-+]?\s+)?)`)

func parse(file string) (*yamlfile.Doc, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, textfile.Unreadable(file, err)
	}
	defer f.Close()
	text, err := io.ReadAll(textfile.NewReader(file, f))
	if err != nil {
		return nil, err
	}
	return yamlfile.Parse(file, bytes.NewReader(markBinary(text)))
}

// markBinary keeps every line where it is, and leaves "!!binary" alone in text and comments.
func markBinary(text []byte) []byte {
	var root yaml.Node
	if !binaryTag.Match(text) || yaml.Unmarshal(text, &root) != nil {
		return text
	}
	// Where each tagged node starts: at its tag, or at an anchor before that.
	var starts [][2]int
	var walk func(*yaml.Node)
	walk = func(n *yaml.Node) {
		if n.Kind == yaml.ScalarNode && n.Tag == "!!binary" {
			starts = append(starts, [2]int{n.Line, n.Column})
		}
		for _, child := range n.Content {
			walk(child)
		}
	}
	walk(&root)

	var marked []byte
	done, line, column := 0, 1, 1
	for at, r := range string(text) {
		if len(starts) > 0 && starts[0] == [2]int{line, column} && at >= done {
			if m := binaryTag.FindSubmatchIndex(text[at:]); m != nil {
				marked = append(marked, text[done:at+m[0]]...)
				marked = binaryTag.Expand(marked, []byte("!!str${1}"+binaryMark), text[at:], m)
				done = at + m[1]
			}
			starts = starts[1:]
		}
		if column++; r == '\n' {
			line, column = line+1, 1
		}
	}
	return append(marked, text[done:]...)
}

// A restorer turns the marked texts that it has seen into byte strings. CBOR counts items
// and not bytes, so one item can take another's place.
type restorer [][2]abi.Value

func (r *restorer) see(text string) (string, error) {
	encoded, marked := strings.CutPrefix(text, binaryMark)
	if !marked {
		return text, nil
	}
	data, err := base64.StdEncoding.AppendDecode([]byte{}, []byte(strings.Join(strings.Fields(encoded), "")))
	from, _ := abi.ValueOf(text) // neither can fail
	to, _ := abi.ValueOf(data)
	*r = append(*r, [2]abi.Value{from, to})
	return text, err
}

func (r *restorer) value(v abi.Value) abi.Value {
	for _, swap := range *r {
		v = bytes.ReplaceAll(v, swap[0], swap[1])
	}
	return v
}

func (r *restorer) message(m *abi.Message) {
	if body, ok := m.Body.(abi.Value); ok {
		m.Body = r.value(body)
	}
	for i := range m.Chain {
		r.message(&m.Chain[i])
	}
	if m.OnFailure != nil {
		r.message(m.OnFailure)
	}
}

func value(n node) abi.Value {
	var r restorer
	v := n.Expanding(r.see).Value()
	return r.value(v)
}

func message(n node) abi.Message {
	var r restorer
	m := n.Expanding(r.see).Message()
	r.message(&m)
	return m
}

// content reads text or a byte string.
func content(n node) string {
	var data []byte
	if text := n.Text(); !strings.HasPrefix(text, binaryMark) || value(n).Decode(&data) != nil {
		return text
	}
	return string(data)
}
