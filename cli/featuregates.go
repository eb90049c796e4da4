package cli

import (
	"fmt"
	"strconv"
	"strings"
)

// setFeatureGates reads Karpenter's --feature-gates. A gate that is not named keeps Joiner's default.
func (p *Planner) setFeatureGates(text string) error {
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
		if err := p.setFeatureGate(name, on); err != nil {
			return err
		}
	}
	return nil
}

func (p *Planner) setFeatureGate(name string, on bool) error {
	switch name {
	case "NodeRepair":
		p.NodeRepair = on
	case "ReservedCapacity":
		p.NoReservations = !on
	case "SpotToSpotConsolidation":
		p.NoSpotToSpot = !on
	case "StaticCapacity":
		p.NoStaticCapacity = !on
	case "NodeOverlay":
		p.NoOverlays = !on
	case "CapacityBuffer":
		p.NoBuffers = !on
	case "Drift":
		if !on {
			return fmt.Errorf("%s=false is not supported: give the pools a budget of 0 nodes for the reason Drifted", name)
		}
	default:
		return fmt.Errorf("the gate %s is not known: there are CapacityBuffer, NodeOverlay, NodeRepair, ReservedCapacity, SpotToSpotConsolidation and StaticCapacity", name)
	}
	return nil
}
