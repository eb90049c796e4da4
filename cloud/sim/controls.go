package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sizing"
)

// What a user writes with kubectl to make something happen in the simulated cloud.
const (
	// ControlsName names the user's ConfigMap. It is apart from the machines', which every launch rewrites.
	ControlsName = "joiner-sim"
	// KeyImage holds the ID of the image that every node class selects and new machines boot.
	KeyImage = "image"
	// KeyOutOfStock lists what cannot be launched, such as "spot, c6a.large/us-east-1a".
	KeyOutOfStock = "out-of-stock"
	// AnnotationInterrupt, on a spot node, is the warning after which its machine is taken away.
	AnnotationInterrupt = "sim.joiner.dev/interrupt"
)

type controls struct {
	image     string
	shortages []Shortage
}

// readControls asks the API server each time, so that an edit holds from the next call on.
func (f *Fleet) readControls(ctx context.Context) (c controls, err error) {
	if f.options.Namespace == "" {
		return c, nil
	}
	stored, err := f.options.Client.CoreV1().ConfigMaps(f.options.Namespace).Get(ctx, ControlsName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return c, nil
	} else if err != nil {
		return c, fmt.Errorf("ConfigMap %s/%s: %w", f.options.Namespace, ControlsName, err)
	}
	for key, value := range stored.Data {
		switch key {
		case KeyImage:
			c.image = strings.TrimSpace(value)
		case KeyOutOfStock:
			for entry := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
				if shortage, err := f.parseShortage(entry); err != nil {
					f.options.Log.Warn("the simulated cloud skips an entry of "+KeyOutOfStock, "entry", entry, "error", err)
				} else {
					c.shortages = append(c.shortages, shortage)
				}
			}
		default:
			f.options.Log.Warn("the ConfigMap "+ControlsName+" takes only "+KeyImage+" and "+KeyOutOfStock, "key", key)
		}
	}
	return c, nil
}

// parseShortage reads an instance type, a zone and a capacity type, or some of them, joined by slashes in any order.
func (f *Fleet) parseShortage(entry string) (s Shortage, err error) {
	for word := range strings.SplitSeq(entry, "/") {
		var field *string
		switch {
		case word == api.Spot || word == api.OnDemand:
			field = &s.CapacityType
		case slices.Contains(f.options.Catalog.Zones(nil), word):
			field = &s.Zone
		case f.options.Catalog.InstanceType(word, sizing.Settings{}).Capacity != nil:
			field = &s.InstanceType
		default:
			return s, fmt.Errorf("%q is not an instance type, a zone, spot or on-demand", word)
		}
		if *field != "" {
			return s, fmt.Errorf("%s and %s need an entry each", *field, word)
		}
		*field = word
	}
	return s, nil
}

func (f *Fleet) setControls(c controls) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.controls = c
}

// interruptIfAsked acts once on each value of the node's annotation.
func (k *kubelet) interruptIfAsked(node *corev1.Node) {
	value := node.Annotations[AnnotationInterrupt]
	if value == "" || value == k.interruption {
		return
	}
	k.interruption = value
	switch warning, err := time.ParseDuration(value); {
	case err != nil || warning < 0:
		k.Log.Warn(AnnotationInterrupt+" must be a duration, such as 2m", "node", node.Name, "value", value)
	case k.CapacityType != api.Spot:
		k.Log.Warn(AnnotationInterrupt+" works only on a spot node", "node", node.Name)
	case k.EndsAt.IsZero():
		k.fleet.Reclaim(k.ID, warning)
	}
}
