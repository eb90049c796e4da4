package sim

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConfigMapName names the ConfigMap that keeps the machines. For people, its key "count" has the
// number of live ones and "machines" their provider IDs.
const ConfigMapName = "joiner-sim-machines"

const (
	storeKey = "launches.v1.json.gz"
	// maxListed leaves most of a ConfigMap's 1 MiB to the compressed record.
	maxListed = 2000
)

// store keeps a fleet in a ConfigMap. Calls that wait at the same time share one write.
type store struct {
	fleet *Fleet
	// lock guards the rest. It is a channel so that waiting for it can be cancelled.
	lock            chan struct{}
	loaded          bool
	resourceVersion string
	savedRevision   int
}

func newStore(fleet *Fleet) *store { return &store{fleet: fleet, lock: make(chan struct{}, 1)} }

func (s *store) withLock(ctx context.Context, work func() error) error {
	if s.fleet.options.Namespace == "" {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case s.lock <- struct{}{}:
	}
	defer func() { <-s.lock }()
	if err := work(); err != nil {
		return fmt.Errorf("ConfigMap %s/%s: %w", s.fleet.options.Namespace, ConfigMapName, err)
	}
	return nil
}

// load reads the ConfigMap, the first time only.
func (s *store) load(ctx context.Context) error {
	return s.withLock(ctx, func() error {
		if s.loaded {
			return nil
		}
		return s.read(ctx)
	})
}

// reload takes in what an earlier leader has stored meanwhile.
func (s *store) reload(ctx context.Context) error {
	return s.withLock(ctx, func() error { return s.read(ctx) })
}

// save returns once the fleet is stored as it was at the call, or later. It must follow a load.
func (s *store) save(ctx context.Context) error {
	s.fleet.mutex.Lock()
	wanted := s.fleet.revision
	s.fleet.mutex.Unlock()
	return s.withLock(ctx, func() error {
		if s.savedRevision >= wanted {
			return nil
		}
		err := s.write(ctx)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
			if err = s.read(ctx); err == nil {
				err = s.write(ctx)
			}
		}
		return err
	})
}

func (s *store) sync(ctx context.Context) error {
	if err := s.load(ctx); err != nil {
		return err
	}
	return s.save(ctx)
}

func (s *store) read(ctx context.Context) error {
	options := s.fleet.options
	stored, err := options.Client.CoreV1().ConfigMaps(options.Namespace).Get(ctx, ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.loaded, s.resourceVersion = true, ""
		return nil
	}
	if err != nil {
		return err
	}
	var launches map[string]*launch
	unpacked, err := gzip.NewReader(bytes.NewReader(stored.BinaryData[storeKey]))
	if err == nil {
		err = json.NewDecoder(unpacked).Decode(&launches)
	}
	if err != nil {
		return fmt.Errorf("%s is unreadable; delete the ConfigMap to start again: %w", storeKey, err)
	}
	s.fleet.merge(launches)
	s.loaded, s.resourceVersion = true, stored.ResourceVersion
	return nil
}

func (s *store) write(ctx context.Context) error {
	configMap, revision, err := s.fleet.record()
	if err != nil {
		return err
	}
	client := s.fleet.options.Client.CoreV1().ConfigMaps(s.fleet.options.Namespace)
	if configMap.ResourceVersion = s.resourceVersion; s.resourceVersion == "" {
		configMap, err = client.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		configMap, err = client.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	if err == nil {
		s.resourceVersion, s.savedRevision = configMap.ResourceVersion, revision
	}
	return err
}

func (f *Fleet) record() (*corev1.ConfigMap, int, error) {
	f.mutex.Lock()
	text, err := json.Marshal(f.launches)
	live, revision := sorted(f.live()), f.revision
	f.mutex.Unlock()
	if err != nil {
		return nil, 0, err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(text)
	var listed strings.Builder
	for _, instance := range live[:min(len(live), maxListed)] {
		listed.WriteString(instance.ProviderID + "\n")
	}
	err = errors.Join(err, packer.Close())
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: ConfigMapName},
		Data:       map[string]string{"count": strconv.Itoa(len(live)), "machines": listed.String()},
		BinaryData: map[string][]byte{storeKey: packed.Bytes()},
	}, revision, err
}

// merge takes in what another process stored. Launches only appear and machines only end, so the
// two records cannot disagree.
func (f *Fleet) merge(launches map[string]*launch) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for id, l := range launches {
		_, known := f.launches[id]
		if !known {
			f.launches[id] = l
		}
		for _, stored := range l.Instances {
			if own, ok := f.instances[stored.ID]; ok && own.EndsAt.IsZero() {
				own.EndsAt = stored.EndsAt
			} else if !known {
				stored.Request, stored.Type = &l.Request, f.instanceType(stored.InstanceType, &l.Request)
				f.instances[stored.ID] = stored
			}
			if f.changed != nil {
				f.changed(stored.ID)
			}
		}
	}
}
