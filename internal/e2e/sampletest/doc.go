// Package sampletest has only tests. They open samples of what a release has stored, which are
// kept as text in testdata, and work them to the end with today's code.
//
// The samples cover the formats that came with flows, keys, pauses, SQL, recordings and other
// producers. The scope .probe has none, as only the move that writes a key there reads it.
//
// A release's samples never change. Until it is made, write them again with
//
//	go test ./internal/e2e/sampletest -write
package sampletest
