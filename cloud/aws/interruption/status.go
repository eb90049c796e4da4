package interruption

import (
	"context"
	"hash/crc32"
	"log/slog"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
)

const (
	statusPeriod = time.Minute
	// deniedPeriod is the pause after IAM has refused, as a role from before these checks does.
	deniedPeriod = time.Hour
	// impairedFor lets a machine that only reboots come back.
	impairedFor = 2 * time.Minute
	// impairedGrace is how long budgets and protections then hold a machine that cannot be reached.
	impairedGrace = 15 * time.Minute
	// Each machine goes at a time of its own between these two before its maintenance, so that no pool goes at once.
	earliestLead, latestLead = 48 * time.Hour, 6 * time.Hour
)

// StatusChecks polls EC2 for machines that fail its checks or have maintenance scheduled.
type StatusChecks struct {
	EC2 *ec2.EC2
	// Suspended returns a function that says why a zone's machines must be left alone, if so.
	Suspended func(context.Context) func(zone string) string
	Clock     clock.Clock
	Log       *slog.Logger
}

// Run passes on notices until ctx ends. One whose handler fails comes again with the next poll.
func (s *StatusChecks) Run(ctx context.Context, handle Handler) {
	for pause := statusPeriod; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.Clock.After(pause):
		}
		err := s.Poll(ctx, handle)
		if pause = statusPeriod; client.Denied(err) {
			pause = deniedPeriod
		}
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot read EC2's status checks", "error", client.Wrap("ec2:DescribeInstanceStatus", err))
		}
	}
}

// Poll asks once for each kind of trouble, since filters cannot be joined by "or" and most machines have none.
func (s *StatusChecks) Poll(ctx context.Context, handle Handler) error {
	suspended := s.Suspended(ctx)
	for _, filter := range []*ec2.Filter{
		client.Filter("instance-status.status", ec2.SummaryStatusImpaired), client.Filter("system-status.status", ec2.SummaryStatusImpaired),
		client.Filter("event.code", ec2.EventCode_Values()...),
	} {
		input := &ec2.DescribeInstanceStatusInput{Filters: []*ec2.Filter{filter}, MaxResults: new(int64(1000))}
		err := s.EC2.DescribeInstanceStatusPagesWithContext(ctx, input, func(page *ec2.DescribeInstanceStatusOutput, _ bool) bool {
			for _, status := range page.InstanceStatuses {
				notice, troubled := s.noticeOf(status)
				if !troubled || suspended(aws.StringValue(status.AvailabilityZone)) != "" {
					continue
				}
				if err := handle(ctx, notice); err != nil {
					s.Log.Warn("cannot act on a status check", "machine", notice.MachineID, "error", err)
				}
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *StatusChecks) noticeOf(status *ec2.InstanceStatus) (notice cloud.Notice, troubled bool) {
	notice.MachineID = aws.StringValue(status.InstanceId)
	lead := latestLead + time.Duration(crc32.ChecksumIEEE([]byte(notice.MachineID)))*time.Second%(earliestLead-latestLead)
	for _, event := range status.Events {
		// A past event stays listed, with [Completed] or [Canceled] before its description.
		if !strings.HasPrefix(aws.StringValue(event.Description), "[") && aws.TimeValue(event.NotBefore).Sub(s.Clock.Now()) <= lead {
			notice.Kind, notice.Deadline = cloud.Maintenance, aws.TimeValue(event.NotBefore)
			return notice, true
		}
	}
	for _, summary := range []*ec2.InstanceStatusSummary{status.InstanceStatus, status.SystemStatus} {
		if summary == nil || aws.StringValue(summary.Status) != ec2.SummaryStatusImpaired {
			continue
		}
		for _, detail := range summary.Details {
			if detail.ImpairedSince != nil && s.Clock.Since(*detail.ImpairedSince) >= impairedFor {
				notice.Kind, notice.Deadline = cloud.Impaired, s.Clock.Now().Add(impairedGrace)
				return notice, true
			}
		}
	}
	return notice, false
}
