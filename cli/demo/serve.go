package demo

import (
	"context"
	"fmt"
	"time"
)

// oversized keeps a pod with a reason on the status page.
const oversized = `
apiVersion: v1
kind: Pod
metadata: {name: oversized, namespace: kube-public}
spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 500}}}]}
`

// serve tells the story, and then lets the load rise and fall until ctx ends.
func (s *story) serve(ctx context.Context, url string) error {
	s.write(fmt.Sprintf("The status page is at %s\n\n", url))
	if err := s.tell(ctx); err != nil {
		return err
	}
	s.write(fmt.Sprintf("\nThe load now rises and falls, and one pod asks for too much. Watch it at %s and stop with Ctrl-C.\n", url))
	if err := s.cluster.Apply(oversized); err != nil {
		return err
	}
	loads := []map[string]int{{"api": 50, "cache": 4}, {"api": 80}, {"cache": 8, "report": 1}, {"api": 4, "cache": 2, "report": 0}}
	for turn := 0; ; turn++ {
		if err := s.scale(loads[turn%len(loads)]); err != nil {
			return err
		}
		if err := s.awaitRest(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(6 * time.Second):
		}
	}
}
