package fakeec2

import (
	"context"
	"crypto/md5"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud"
)

type message struct {
	ID                             string `json:"MessageId"`
	ReceiptHandle, Body, MD5OfBody string
	visibleAt                      time.Time
}

// queue is an SQS queue with long polling and a visibility timeout.
type queue struct {
	clock    clock.Clock
	mu       sync.Mutex
	messages []message
	sent     int
	// arrived is closed and replaced at each send.
	arrived chan struct{}
}

func newQueue(clock clock.Clock) *queue { return &queue{clock: clock, arrived: make(chan struct{})} }

// Send puts any text in the interruption queue.
func (s *Server) Send(body string) {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sent++
	id := strconv.Itoa(q.sent)
	q.messages = append(q.messages, message{ID: id, ReceiptHandle: id, Body: body, MD5OfBody: fmt.Sprintf("%x", md5.Sum([]byte(body)))})
	close(q.arrived)
	q.arrived = make(chan struct{})
}

// Queued counts the messages that have not been deleted.
func (s *Server) Queued() int {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return len(s.queue.messages)
}

func (q *queue) receive(ctx context.Context, most int, wait, hide time.Duration) []message {
	for end := q.clock.Now().Add(wait); ; {
		taken, next, arrived := q.take(most, hide, end)
		if len(taken) > 0 || !q.clock.Now().Before(end) {
			return taken
		}
		select {
		case <-ctx.Done():
			return nil
		case <-arrived:
		case <-q.clock.After(next.Sub(q.clock.Now())):
		}
	}
}

// take also returns when to look again, at the latest.
func (q *queue) take(most int, hide time.Duration, latest time.Time) (taken []message, next time.Time, arrived <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.clock.Now()
	for i, m := range q.messages {
		if len(taken) < most && !m.visibleAt.After(now) {
			taken, q.messages[i].visibleAt = append(taken, m), now.Add(hide)
		} else if m.visibleAt.Before(latest) {
			latest = m.visibleAt
		}
	}
	return taken, latest, q.arrived
}

func (q *queue) delete(receipt string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.messages = slices.DeleteFunc(q.messages, func(m message) bool { return m.ReceiptHandle == receipt })
}

// Interrupt queues the event that EventBridge would, for an instance's ID or provider ID. The machine
// ends after the warning, unless the event is advice. Since EC2 warns two minutes ahead, a shorter
// warning is sent as an event that arrived late.
func (s *Server) Interrupt(id string, kind cloud.NoticeKind, warning time.Duration) error {
	s.mu.Lock()
	m := s.machine(id)
	s.mu.Unlock()
	if m == nil {
		return fmt.Errorf("there is no machine %q", id)
	}
	end := s.clock.Now().Add(warning)
	at, source, detail := s.clock.Now(), "aws.ec2", fmt.Sprintf(`{"instance-id":%q,"instance-action":"terminate"}`, m.ID)
	var detailType string
	switch kind {
	case cloud.SpotInterruption:
		at, detailType = end.Add(-2*time.Minute), "EC2 Spot Instance Interruption Warning"
	case cloud.ReservationEnds:
		at, detailType = end.Add(-2*time.Minute), "EC2 Capacity Reservation Instance Interruption Warning"
	case cloud.Rebalance:
		end, detailType, detail = time.Time{}, "EC2 Instance Rebalance Recommendation", fmt.Sprintf(`{"instance-id":%q}`, m.ID)
	case cloud.Stopping:
		detailType, detail = "EC2 Instance State-change Notification", fmt.Sprintf(`{"instance-id":%q,"state":"shutting-down"}`, m.ID)
	case cloud.Maintenance:
		source, detailType = "aws.health", "AWS Health Event"
		detail = fmt.Sprintf(`{"service":"EC2","eventTypeCategory":"scheduledChange","startTime":%q,"affectedEntities":[{"entityValue":%q}]}`,
			end.UTC().Format(http.TimeFormat), m.ID)
	default:
		return fmt.Errorf("%q is not a kind of interruption", kind)
	}
	s.Fleet.Announce(cloud.Notice{Kind: kind, MachineID: m.ID, Deadline: end})
	s.Send(fmt.Sprintf(`{"version":"0","source":%q,"detail-type":%q,"account":%q,"region":%q,"time":%q,"detail":%s}`,
		source, detailType, AccountID, Region, at.UTC().Format(time.RFC3339), detail))
	return nil
}
