package interruption

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cloud"
)

const first, second = "i-0123456789abcdef0", "i-0badcafe"

var messages = map[string][]cloud.Notice{
	`{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","time":"2026-03-01T12:00:00Z","detail":{"instance-id":"i-0badcafe"}}`: {
		{Kind: cloud.SpotInterruption, MachineID: second, Deadline: time.Date(2026, 3, 1, 12, 2, 0, 0, time.UTC)},
	},
	`{"source":"aws.health","detail-type":"AWS Health Event","detail":{"service":"EC2","eventTypeCategory":"scheduledChange","startTime":"Sun, 8 Mar 2026 15:10:09 GMT",
	  "affectedEntities":[{"entityValue":"i-0123456789abcdef0"},{"entityValue":"vol-0badcafe"},{"entityValue":"i-0badcafe"}]}}`: {
		{Kind: cloud.Maintenance, MachineID: first, Deadline: time.Date(2026, 3, 8, 15, 10, 9, 0, time.UTC)},
		{Kind: cloud.Maintenance, MachineID: second, Deadline: time.Date(2026, 3, 8, 15, 10, 9, 0, time.UTC)},
	},
	`{"source":"aws.ec2","detail-type":"EC2 Instance State-change Notification","detail":{"instance-id":"i-0badcafe","state":"stopped"}}`: {
		{Kind: cloud.Stopping, MachineID: second},
	},
	`{"source":"aws.ec2","detail-type":"EC2 Instance State-change Notification","detail":{"instance-id":"i-0badcafe","state":"running"}}`:                               nil,
	`{"source":"aws.health","detail-type":"AWS Health Event","detail":{"service":"EC2","eventTypeCategory":"issue","affectedEntities":[{"entityValue":"i-0badcafe"}]}}`: nil,
	`{"source":"own.app","detail-type":"EC2 Spot Instance Interruption Warning","detail":{"instance-id":"i-0badcafe"}}`:                                                 nil,
	`{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","detail":{"instance-id":""}}`:                                                           nil,
	`null`: nil,
}

func TestOnlyEventsThatEndAMachineAreNotices(t *testing.T) {
	for body, want := range messages {
		got, err := parse(body)
		require.NoError(t, err)
		require.Equal(t, want, got, body)
	}
}

func FuzzParse(f *testing.F) {
	for body := range messages {
		f.Add(body)
	}
	f.Add(`{"detail":[]`)
	f.Fuzz(func(t *testing.T, body string) {
		notices, err := parse(body)
		require.True(t, err == nil || len(notices) == 0)
		for _, notice := range notices {
			require.NotEmpty(t, notice.Kind)
			require.Regexp(t, `^i-[0-9a-f]+$`, notice.MachineID)
		}
	})
}
