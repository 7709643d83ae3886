package crew

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

// The bubble fails the test if Close leaves a goroutine behind.
func TestACrewRunsAllAtOnceAndKeepsABoundedFew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		defer c.Close()
		for _, n := range []int{3, 2 * maxIdle} {
			started, release := make(chan struct{}, n), make(chan struct{})
			for range n {
				c.Go(func() { started <- struct{}{}; <-release })
			}
			synctest.Wait()
			assert.Len(t, started, n)
			assert.Zero(t, c.idle.Load(), "the idle ones are used first")

			close(release)
			synctest.Wait()
			assert.EqualValues(t, min(n, maxIdle), c.idle.Load())
		}
	})
}
