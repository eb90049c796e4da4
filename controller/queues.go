package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/informers"
)

// queues hold goroutines until they are closed.
type queues struct {
	pods           *queue.Queue[types.NamespacedName]
	nodes          *queue.Queue[informers.Key]
	pools, classes *queue.Queue[api.Ref]
	// moves has the IDs of the moves under way.
	moves *queue.Queue[string]

	overlays, requests, history, status, launch, bind, disrupt, evict, scaleBack, collect queue.Loop
}

func newQueues(settings queue.Settings) *queues {
	return &queues{
		pods: queue.New[types.NamespacedName]("pods", settings),
		// A node's expiry may be months away.
		nodes: queue.New[informers.Key]("nodes", settings).WaitingAtMost(time.Hour),
		pools: queue.New[api.Ref]("pools", settings), classes: queue.New[api.Ref]("classes", settings),
		moves:    queue.New[string]("moves", settings),
		overlays: queue.NewLoop("overlays", settings), requests: queue.NewLoop("requests", settings), history: queue.NewLoop("history", settings),
		status: queue.NewLoop("status", settings), launch: queue.NewLoop("launch", settings), bind: queue.NewLoop("bind", settings),
		disrupt: queue.NewLoop("disrupt", settings), collect: queue.NewLoop("collect", settings),
		evict: queue.NewLoop("evict", settings), scaleBack: queue.NewLoop("scale-back", settings),
	}
}

func (q *queues) close() {
	for _, closer := range []interface{ Close() }{
		q.pods, q.nodes, q.pools, q.classes, q.moves, q.overlays, q.requests, q.history, q.status, q.launch, q.bind, q.disrupt, q.evict, q.scaleBack, q.collect,
	} {
		closer.Close()
	}
}
