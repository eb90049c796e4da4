package controller

import (
	"time"

	"joiner.dev/joiner/controller/queue"
)

// A pass costs in proportion to the nodes, so in a cluster that does not change it stands for one interval
// for every nodesPerInterval of them. What the cluster's revision leaves out, such as the cloud and a Node's
// annotations, is then seen up to longestStride intervals late.
const nodesPerInterval, longestStride = 1000, 5

func (c *Controller) idling(interval time.Duration) queue.Idling {
	return queue.Idling{
		Interval: interval, Revision: c.cluster.Revision,
		Stride: func() int { return stride(len(c.cluster.Nodes())) },
	}
}

func stride(nodes int) int { return min(max(1, nodes/nodesPerInterval), longestStride) }
