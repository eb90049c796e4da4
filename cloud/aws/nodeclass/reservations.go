package nodeclass

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"io"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/request"
	"github.com/aws/aws-sdk-go/service/ec2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/aws/client"
)

// Reservation is a capacity reservation with the number of machines that it still holds.
type Reservation struct {
	awsv1.CapacityReservation
	Available int
}

func (r *Resolver) reservations(ctx context.Context, terms []awsv1.CapacityReservationSelectorTerm) ([]Reservation, error) {
	var raws []*ec2.CapacityReservation
	interruptible := map[string]bool{}
	for _, term := range terms {
		input := &ec2.DescribeCapacityReservationsInput{Filters: termFilters(term.Tags, map[string]string{
			"state": ec2.CapacityReservationStateActive, "owner-id": term.OwnerID, "instance-match-criteria": term.InstanceMatchCriteria,
		})}
		if term.ID != "" {
			input.CapacityReservationIds = []*string{&term.ID}
		}
		err := r.ec2.DescribeCapacityReservationsPagesWithContext(ctx, input, func(page *ec2.DescribeCapacityReservationsOutput, _ bool) bool {
			raws = append(raws, page.CapacityReservations...)
			return true
		}, readInterruptible(interruptible))
		// A reservation that has run out and gone must not stop the class's other launches.
		if err != nil && client.Code(err) != "InvalidCapacityReservationId.NotFound" {
			return nil, client.Wrap("ec2:DescribeCapacityReservations", err)
		}
	}
	var found []Reservation
	for _, raw := range raws {
		reservation := convertReservation(raw)
		reservation.Interruptible = interruptible[reservation.ID]
		found = append(found, reservation)
	}
	return distinct(found, func(a, b Reservation) int { return cmp.Compare(a.ID, b.ID) }), nil
}

// readInterruptible takes a field that the SDK predates from the reply itself, by the reservation's ID.
func readInterruptible(into map[string]bool) request.Option {
	return func(r *request.Request) {
		r.Handlers.Unmarshal.PushFront(func(r *request.Request) {
			var page struct {
				Reservations []struct {
					ID            string `xml:"capacityReservationId"`
					Interruptible bool   `xml:"interruptible"`
				} `xml:"capacityReservationSet>item"`
			}
			body, err := io.ReadAll(r.HTTPResponse.Body)
			_ = r.HTTPResponse.Body.Close()
			r.HTTPResponse.Body = io.NopCloser(bytes.NewReader(body))
			r.Error = cmp.Or(err, xml.Unmarshal(body, &page))
			for _, reservation := range page.Reservations {
				into[reservation.ID] = reservation.Interruptible
			}
		})
	}
}

func convertReservation(raw *ec2.CapacityReservation) Reservation {
	reservation := Reservation{awsv1.CapacityReservation{
		ID: aws.StringValue(raw.CapacityReservationId), AvailabilityZone: aws.StringValue(raw.AvailabilityZone),
		InstanceType: aws.StringValue(raw.InstanceType), InstanceMatchCriteria: aws.StringValue(raw.InstanceMatchCriteria),
		OwnerID: aws.StringValue(raw.OwnerId), State: ec2.CapacityReservationStateActive,
		ReservationType: cmp.Or(aws.StringValue(raw.ReservationType), ec2.CapacityReservationTypeDefault),
	}, int(aws.Int64Value(raw.AvailableInstanceCount))}
	if raw.EndDate != nil {
		reservation.EndTime = new(metav1.NewTime(*raw.EndDate))
	}
	return reservation
}

// IsBlock reports whether it is a capacity block.
func (r Reservation) IsBlock() bool {
	return r.ReservationType == ec2.CapacityReservationTypeCapacityBlock
}

// Reservation returns the roomiest reservation for a type in a zone. A fleet can name only one.
// The SDK cannot launch into one that is interruptible.
func (r *Resolved) Reservation(instanceType, zone string, now time.Time) (best Reservation, found bool) {
	for _, reservation := range r.Reservations {
		if drain, ends := reservation.DrainsAt(); reservation.Interruptible || ends && !now.Before(drain) {
			continue
		}
		if reservation.InstanceType == instanceType && reservation.AvailabilityZone == zone && (!found || reservation.Available > best.Available) {
			best, found = reservation, true
		}
	}
	return best, found
}
