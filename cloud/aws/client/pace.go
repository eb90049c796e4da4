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

// pace returns a handler that keeps each EC2 action below its bucket.
func pace(share float64) func(*request.Request) {
	var buckets sync.Map
	return func(r *request.Request) {
		bucket, _ := buckets.LoadOrStore(r.Operation.Name, bucketOf(r.Operation.Name, share))
		if err := bucket.(*rate.Limiter).Wait(r.Context()); err != nil {
			r.Error = awserr.New(request.CanceledErrorCode, "waiting for the rate limit", err)
		}
	}
}

func bucketOf(operation string, share float64) *rate.Limiter {
	switch {
	case reads(operation):
		return Bucket(100, 20, share)
	case operation == "TerminateInstances":
		return Bucket(100, 5, share)
	case operation == "RunInstances":
		return Bucket(5, 2, share)
	}
	return Bucket(50, 5, share)
}
