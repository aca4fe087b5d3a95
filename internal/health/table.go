package health

import (
	"sync"
	"sync/atomic"
)

// tableGeneration is how many origins a Table surely remembers.
const tableGeneration = 1024

// A Table keeps a Dependency for each origin, in bounded memory. It forgets an
// origin that is not asked for while 1,024 to 2,048 others are. Its zero value
// is ready, and it is safe for concurrent use.
//
// K is whatever names an origin with no allocation, such as a struct of a scheme
// and a host. Its String is the dependency's name, and must hold no secret.
type Table[K interface {
	comparable
	String() string
}] struct {
	first atomic.Pointer[tableEntry[K]] // the origin that most clients only have

	mu         sync.RWMutex
	young, old map[K]*Dependency
}

type tableEntry[K any] struct {
	key        K
	dependency *Dependency
}

// For returns the dependency of an origin. It allocates only for a new one.
func (t *Table[K]) For(key K) *Dependency {
	if first := t.first.Load(); first != nil && first.key == key {
		return first.dependency
	}
	t.mu.RLock()
	d := t.young[key]
	t.mu.RUnlock()
	if d != nil {
		return d
	}
	return t.add(key)
}

func (t *Table[K]) add(key K) *Dependency {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.first.Load() == nil {
		t.first.Store(&tableEntry[K]{key, New(key.String(), Limits{})})
	}
	if first := t.first.Load(); first.key == key {
		return first.dependency
	}
	if d := t.young[key]; d != nil {
		return d
	}
	d := t.old[key]
	if d == nil {
		d = New(key.String(), Limits{})
	}
	if t.young == nil || len(t.young) == tableGeneration {
		t.young, t.old = map[K]*Dependency{}, t.young
	}
	t.young[key] = d
	return d
}
