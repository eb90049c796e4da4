package interruption

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/sqs"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
)

const (
	// redelivery is how soon a message comes back if its handler fails. A spot warning leaves little time.
	redelivery = 15 * time.Second
	errorPause = 5 * time.Second
)

// Handler acts on a notice.
type Handler = func(context.Context, cloud.Notice) error

// Queue reads one SQS queue.
type Queue struct {
	SQS *sqs.SQS
	// Name is the queue's name or URL.
	Name string
	// Rebalance is whether rebalance recommendations are passed on.
	Rebalance bool
	Clock     clock.Clock
	Log       *slog.Logger
}

// URL looks the queue up.
func (q *Queue) URL(ctx context.Context) (string, error) {
	if strings.Contains(q.Name, "://") {
		return q.Name, nil
	}
	found, err := q.SQS.GetQueueUrlWithContext(ctx, &sqs.GetQueueUrlInput{QueueName: &q.Name})
	if err != nil {
		return "", client.Wrap("sqs:GetQueueUrl", err)
	}
	return aws.StringValue(found.QueueUrl), nil
}

// Run passes on notices until ctx ends. No fault of the queue stops it.
func (q *Queue) Run(ctx context.Context, handle Handler) {
	for {
		url, err := q.URL(ctx)
		for err == nil {
			err = q.poll(ctx, url, handle)
		}
		if ctx.Err() != nil {
			return
		}
		q.Log.Error("cannot read the interruption queue", "queue", q.Name, "error", err)
		select {
		case <-ctx.Done():
			return
		case <-q.Clock.After(errorPause):
		}
	}
}

func (q *Queue) poll(ctx context.Context, url string, handle Handler) error {
	received, err := q.SQS.ReceiveMessageWithContext(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &url, MaxNumberOfMessages: new(int64(10)),
		WaitTimeSeconds: new(int64(client.LongPoll / time.Second)), VisibilityTimeout: new(int64(redelivery / time.Second)),
	})
	if err != nil {
		return client.Wrap("sqs:ReceiveMessage", err)
	}
	var handlers sync.WaitGroup
	for _, message := range received.Messages {
		handlers.Go(func() {
			if err := q.deliver(ctx, url, message, handle); err != nil && ctx.Err() == nil {
				q.Log.Warn("an interruption message will be delivered again", "message", aws.StringValue(message.MessageId), "error", err)
			}
		})
	}
	handlers.Wait()
	return nil
}

func (q *Queue) deliver(ctx context.Context, url string, message *sqs.Message, handle Handler) error {
	notices, err := parse(aws.StringValue(message.Body))
	if err != nil {
		q.Log.Warn("dropping an unreadable interruption message", "message", aws.StringValue(message.MessageId), "error", err)
	}
	var failed error
	for _, notice := range notices {
		if notice.Kind != cloud.Rebalance || q.Rebalance {
			failed = errors.Join(failed, handle(ctx, notice))
		}
	}
	if failed != nil {
		return failed
	}
	_, err = q.SQS.DeleteMessageWithContext(ctx, &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: message.ReceiptHandle})
	return client.Wrap("sqs:DeleteMessage", err)
}
