package watch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWakesEachCallbackUntilItStops(t *testing.T) {
	var s Set
	s.WakeAll()

	woken := map[string]int{}
	stopFirst := s.Add("b", func() { woken["first"]++ })
	s.Add("b", func() { woken["second"]++ })
	stopOther := s.Add("a", func() { woken["other"]++ })
	assert.Equal(t, []string{"a", "b"}, s.Queues())

	s.Wake("b")
	stopFirst()
	stopFirst()
	s.WakeAll()
	assert.Equal(t, map[string]int{"first": 1, "second": 2, "other": 1}, woken)

	stopOther()
	assert.Equal(t, []string{"b"}, s.Queues())
}
