// Package quantity reads and writes amounts as people do, such as 500m, 2Gi and 3 pods.
package quantity

import (
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// The faults of a text that has the form of a quantity.
var (
	ErrNegative   = errors.New("must not be negative")
	ErrOutOfRange = errors.New("is out of range")
)

var longExponent = regexp.MustCompile(`[eE][-+]?0*[1-9][0-9]{2}`)

// Parse reads a quantity that is not negative. It refuses a number of so many digits that reading it
// or arithmetic on it would take minutes.
func Parse(text string) (resource.Quantity, error) {
	const longest = 64
	if len(text) > longest || longExponent.MatchString(text) {
		return resource.Quantity{}, ErrOutOfRange
	}
	quantity, err := resource.ParseQuantity(text)
	if err == nil && quantity.Sign() < 0 {
		err = ErrNegative
	}
	return quantity, err
}
