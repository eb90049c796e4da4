package client

import (
	"sync"

	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/request"
	"golang.org/x/time/rate"
)

// Bucket returns a limiter for a share of one of EC2's token buckets.
func Bucket(burst int, refill, share float64) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(refill*share), max(1, int(float64(burst)*share)))
}

// pacer keeps each EC2 action below its bucket.
type pacer struct {
	share   float64
	mu      sync.Mutex
	buckets map[string]*rate.Limiter
}

func newPacer(share float64) *pacer {
	return &pacer{share: share, buckets: map[string]*rate.Limiter{}}
}

func (p *pacer) wait(r *request.Request) {
	if err := p.bucket(r.Operation.Name).Wait(r.Context()); err != nil {
		r.Error = awserr.New(request.CanceledErrorCode, "waiting for the rate limit", err)
	}
}

func (p *pacer) bucket(operation string) *rate.Limiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.buckets[operation] == nil {
		burst, refill := 50, 5.0
		switch {
		case reads(operation):
			burst, refill = 100, 20
		case operation == "TerminateInstances":
			burst = 100
		case operation == "RunInstances":
			burst, refill = 5, 2
		}
		p.buckets[operation] = Bucket(burst, refill, p.share)
	}
	return p.buckets[operation]
}
