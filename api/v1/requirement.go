package v1

import (
	"slices"
	"strconv"
)

// Operator compares a label with a requirement's values.
// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist;Gt;Lt;Gte;Lte
type Operator string

// The operators of node affinity, and the two inclusive comparisons that pools add.
const (
	In           Operator = "In"
	NotIn        Operator = "NotIn"
	Exists       Operator = "Exists"
	DoesNotExist Operator = "DoesNotExist"
	Gt           Operator = "Gt"
	Lt           Operator = "Lt"
	Gte          Operator = "Gte"
	Lte          Operator = "Lte"
)

// Requirement limits the values that one node label may take.
// +kubebuilder:validation:XValidation:rule="self.operator != 'In' || (has(self.values) && size(self.values) > 0)",message="In needs at least one value"
// +kubebuilder:validation:XValidation:rule="!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || (has(self.values) && size(self.values) == 1)",message="a comparison takes exactly one value"
type Requirement struct {
	// Key is the label's name.
	// +kubebuilder:validation:MaxLength=316
	Key      string   `json:"key"`
	Operator Operator `json:"operator"`
	// Values are what the label is compared with. A comparison takes one integer.
	Values []string `json:"values,omitempty"`
	// MinValues is how many different values a launch must be able to choose from.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	MinValues *int32 `json:"minValues,omitempty"`
}

// Allows reports whether a label with this value, or its absence, meets the requirement.
func (r Requirement) Allows(value string, present bool) bool {
	switch r.Operator {
	case In:
		return present && slices.Contains(r.Values, value)
	case NotIn:
		return !present || !slices.Contains(r.Values, value)
	case Exists:
		return present
	case DoesNotExist:
		return !present
	default:
		return present && r.compares(value)
	}
}

func (r Requirement) compares(value string) bool {
	if len(r.Values) != 1 {
		return false
	}
	have, errHave := strconv.ParseInt(value, 10, 64)
	bound, errBound := strconv.ParseInt(r.Values[0], 10, 64)
	if errHave != nil || errBound != nil {
		return false
	}
	switch r.Operator {
	case Gt:
		return have > bound
	case Lt:
		return have < bound
	case Gte:
		return have >= bound
	case Lte:
		return have <= bound
	default:
		return false
	}
}
