// Package interruption turns the events that EventBridge puts in an SQS queue into notices.
package interruption

import (
	"encoding/json"
	"regexp"
	"slices"
	"time"

	"joiner.dev/joiner/cloud"
)

// warningTime is how long before it takes a machine back EC2 warns.
const warningTime = 2 * time.Minute

var instanceID = regexp.MustCompile(`^i-[0-9a-f]{8,32}$`)

type event struct {
	Source     string    `json:"source"`
	DetailType string    `json:"detail-type"`
	Time       time.Time `json:"time"`
	Detail     struct {
		InstanceID string `json:"instance-id"`
		State      string `json:"state"`
		Service    string `json:"service"`
		Category   string `json:"eventTypeCategory"`
		StartTime  string `json:"startTime"`
		Entities   []struct {
			Value string `json:"entityValue"`
		} `json:"affectedEntities"`
	} `json:"detail"`
}

// parse returns the notices in a message. An event of no concern has none.
func parse(body string) ([]cloud.Notice, error) {
	var e event
	if err := json.Unmarshal([]byte(body), &e); err != nil {
		return nil, err
	}
	var notices []cloud.Notice
	add := func(kind cloud.NoticeKind, id string, deadline time.Time) {
		if instanceID.MatchString(id) {
			notices = append(notices, cloud.Notice{Kind: kind, MachineID: id, Deadline: deadline})
		}
	}
	var never, warned time.Time
	if !e.Time.IsZero() {
		warned = e.Time.Add(warningTime)
	}
	switch detail := e.Detail; e.Source + ": " + e.DetailType {
	case "aws.ec2: EC2 Spot Instance Interruption Warning":
		add(cloud.SpotInterruption, detail.InstanceID, warned)
	case "aws.ec2: EC2 Capacity Reservation Instance Interruption Warning":
		add(cloud.ReservationEnds, detail.InstanceID, warned)
	case "aws.ec2: EC2 Instance Rebalance Recommendation":
		add(cloud.Rebalance, detail.InstanceID, never)
	case "aws.ec2: EC2 Instance State-change Notification":
		if slices.Contains([]string{"stopping", "stopped", "shutting-down", "terminated"}, detail.State) {
			add(cloud.Stopping, detail.InstanceID, never)
		}
	case "aws.health: AWS Health Event":
		if detail.Service == "EC2" && detail.Category == "scheduledChange" {
			// An unreadable start leaves the deadline open.
			start, _ := time.Parse("Mon, 2 Jan 2006 15:04:05 GMT", detail.StartTime)
			for _, entity := range detail.Entities {
				add(cloud.Maintenance, entity.Value, start)
			}
		}
	}
	return notices, nil
}
