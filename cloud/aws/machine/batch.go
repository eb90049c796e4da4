package machine

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	batchSize    = 200
	batchTimeout = 2 * time.Minute
)

type result[V any] struct {
	value V
	err   error
}

type waiter[V any] struct {
	id     string
	answer chan result[V]
}

// batcher makes one call at a time per zone, and gathers whoever arrives meanwhile into the next.
// So a lone caller waits for no timer, and a zone that is down holds up no other.
type batcher[V any] struct {
	call func(ctx context.Context, ids []string) map[string]result[V]
	mu   sync.Mutex
	// waiting has a key for each zone whose calls are under way.
	waiting map[string][]waiter[V]
}

func newBatcher[V any](call func(context.Context, []string) map[string]result[V]) *batcher[V] {
	return &batcher[V]{call: call, waiting: map[string][]waiter[V]{}}
}

func (b *batcher[V]) do(ctx context.Context, zone, id string) (V, error) {
	self := waiter[V]{id, make(chan result[V], 1)}
	b.mu.Lock()
	queue, underWay := b.waiting[zone]
	b.waiting[zone] = append(queue, self)
	b.mu.Unlock()
	if !underWay {
		// The calls serve others too, so they outlive a caller that gives up.
		go b.drain(context.WithoutCancel(ctx), zone)
	}
	select {
	case answer := <-self.answer:
		return answer.value, answer.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

func (b *batcher[V]) drain(ctx context.Context, zone string) {
	for batch := b.take(zone); len(batch) > 0; batch = b.take(zone) {
		var ids []string
		for _, w := range batch {
			ids = append(ids, w.id)
		}
		slices.Sort(ids)
		bounded, cancel := context.WithTimeout(ctx, batchTimeout)
		results := b.call(bounded, slices.Compact(ids))
		cancel()
		for _, w := range batch {
			w.answer <- results[w.id]
		}
	}
}

func (b *batcher[V]) take(zone string) []waiter[V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.waiting[zone]
	if len(queue) == 0 {
		delete(b.waiting, zone)
		return nil
	}
	size := min(len(queue), batchSize)
	b.waiting[zone] = queue[size:]
	return queue[:size:size]
}
