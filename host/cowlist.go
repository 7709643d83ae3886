package host

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A cowList is copied on each change, so that attempts read it with no lock.
type cowList[T any] struct {
	mu   sync.Mutex
	list atomic.Pointer[[]*T]
}

func (c *cowList[T]) all() []*T {
	if list := c.list.Load(); list != nil {
		return *list
	}
	return nil
}

// update replaces the list with what change makes of a copy, unless that fails.
func (c *cowList[T]) update(change func([]*T) ([]*T, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	list, err := change(slices.Clone(c.all()))
	if err == nil {
		c.list.Store(&list)
	}
	return err
}

func (c *cowList[T]) add(item T) (remove func()) {
	_ = c.update(func(list []*T) ([]*T, error) { return append(list, &item), nil })
	return func() {
		_ = c.update(func(list []*T) ([]*T, error) {
			return slices.DeleteFunc(list, func(other *T) bool { return other == &item }), nil
		})
	}
}
