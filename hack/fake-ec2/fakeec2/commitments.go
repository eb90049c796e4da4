package fakeec2

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// SavingsPlan has the type Compute, EC2Instance or SageMaker. Its rates are for Linux in this region.
type SavingsPlan struct {
	Type, Region string
	Commitment   float64
	Rates        map[string]float64
}

// ReservedInstances are for Linux unless Product says otherwise, and regional unless they have a zone.
type ReservedInstances struct {
	InstanceType, Zone, Product string
	Count                       int
}

func (s *Server) describeReservedInstances(f *Form) (markup, *apiError) {
	var rows []row
	for _, r := range s.account.ReservedInstances {
		rows = append(rows, row{fields: map[string]string{"state": "active"}, render: func() markup {
			return leaf("instanceType", r.InstanceType) + leaf("availabilityZone", r.Zone) + leaf("instanceCount", r.Count) +
				leaf("productDescription", cmp.Or(r.Product, "Linux/UNIX")) + leaf("instanceTenancy", "default")
		}})
	}
	return s.listing(f, "reservedInstancesSet", 1000, rows)
}

// servePaged answers a call of the Savings Plans API with one page of a list.
func (s *Server) servePaged(action, field string, list func(plan string) []map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.answer(w, r, action, func() (string, *apiError) {
			var in struct{ SavingsPlanID, NextToken string }
			if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
				return "", reject("ValidationException", "%v", err)
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			start, _ := strconv.Atoi(in.NextToken)
			items, next := list(in.SavingsPlanID)[start:], ""
			if len(items) > s.options.PageSize {
				items, next = items[:s.options.PageSize], strconv.Itoa(start+s.options.PageSize)
			}
			return `{"nextToken":` + encode(next) + "," + encode(field) + ":" + encode(items) + "}", nil
		}, jsonError)
	}
}

func (s *Server) savingsPlans(string) (plans []map[string]string) {
	for i, plan := range s.account.SavingsPlans {
		plans = append(plans, map[string]string{
			"savingsPlanId": strconv.Itoa(i), "savingsPlanType": plan.Type, "region": plan.Region, "commitment": encode(plan.Commitment),
		})
	}
	return plans
}

// savingsPlanRates lists the rate for an unused capacity reservation too, as AWS does.
func (s *Server) savingsPlanRates(id string) (rates []map[string]string) {
	at, _ := strconv.Atoi(id)
	plan := s.account.SavingsPlans[at]
	for _, name := range slices.Sorted(maps.Keys(plan.Rates)) {
		for _, usage := range []string{"BoxUsage:", "UnusedBox:"} {
			rates = append(rates, map[string]string{"usageType": usage + name, "rate": encode(plan.Rates[name])})
		}
	}
	return rates
}
