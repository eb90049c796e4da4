package cli

import (
	"fmt"
	"strconv"
	"strings"
)

// featureGates is Karpenter's --feature-gates. A gate that is not named keeps Joiner's default.
type featureGates struct{ planner *Planner }

func (featureGates) String() string { return "" }

func (g featureGates) Set(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		if err != nil {
			return fmt.Errorf("the gate %s must be followed by =true or =false", name)
		}
		if err := g.set(name, on); err != nil {
			return err
		}
	}
	return nil
}

func (g featureGates) set(name string, on bool) error {
	switch p := g.planner; name {
	case "NodeRepair":
		p.NodeRepair = on
	case "ReservedCapacity":
		p.NoReservations = !on
	case "SpotToSpotConsolidation":
		p.NoSpotToSpot = !on
	case "StaticCapacity":
		p.NoStaticCapacity = !on
	case "NodeOverlay", "CapacityBuffer":
		if on {
			return fmt.Errorf("%s=true is not supported: Joiner reads no %s objects", name, name)
		}
	case "Drift":
		if !on {
			return fmt.Errorf("%s=false is not supported: give the pools a budget of 0 nodes for the reason Drifted", name)
		}
	default:
		return fmt.Errorf("the gate %s is not known: there are NodeRepair, ReservedCapacity, SpotToSpotConsolidation and StaticCapacity", name)
	}
	return nil
}
