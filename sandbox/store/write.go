package store

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const uidPrefix = "5a4db0c5-0000-4000-8000-"

// Gone reports whether the store gave out a UID and its object has been removed since.
func (s *Store) Gone(uid types.UID) bool {
	return strings.HasPrefix(string(uid), uidPrefix) && s.uids[uid] == nil
}

// Now is the time as the API holds it, in whole seconds.
func Now() metav1.Time { return metav1.Now().Rfc3339Copy() }

// Create stores a new object. Its status, UID and creation time are kept if it has them.
func (s *Store) Create(author string, object Object) error {
	r := ResourceOf(object)
	s.serial++
	if object.GetName() == "" && object.GetGenerateName() != "" {
		object.SetName(object.GetGenerateName() + suffix(s.serial))
	}
	if s.Find(r, KeyOf(object)) != nil {
		return apierrors.NewAlreadyExists(r.GroupResource(), object.GetName())
	}
	object.SetUID(cmp.Or(object.GetUID(), types.UID(fmt.Sprintf("%s%012x", uidPrefix, s.serial))))
	object.SetCreationTimestamp(cmp.Or(object.GetCreationTimestamp(), Now()))
	object.SetGeneration(1)
	s.admit(object)
	if err := validate(nil, object); err != nil {
		return err
	}
	s.commit(author, nil, object)
	return nil
}

// suffix looks random, but is the same in every run and does not repeat for millions of names.
func suffix(serial int64) string {
	const letters = "bcdfghjklmnpqrstvwxz2456789"
	var text [5]byte
	n := serial * 8_868_113
	for i := range text {
		text[i], n = letters[n%int64(len(letters))], n/int64(len(letters))
	}
	return string(text[:])
}

// Current returns an object if it meets the preconditions that are not empty.
func (s *Store) Current(r *Resource, key Key, uid types.UID, version string) (Object, error) {
	switch object := s.Find(r, key); {
	case object == nil:
		return nil, apierrors.NewNotFound(r.GroupResource(), key.Name)
	case uid != "" && uid != object.GetUID():
		return nil, apierrors.NewConflict(r.GroupResource(), key.Name, fmt.Errorf("its UID is %s, not %s", object.GetUID(), uid))
	case version != "" && version != object.GetResourceVersion():
		return nil, apierrors.NewConflict(r.GroupResource(), key.Name, errors.New("the object has been modified"))
	default:
		return object, nil
	}
}

// Scope is the part of an object that an update may change.
type Scope int

// The scopes.
const (
	Whole Scope = iota
	AllButStatus
	StatusOnly
)

// Update replaces an object and returns the result. One that changes nothing is not stored.
func (s *Store) Update(author string, next Object, scope Scope) (Object, error) {
	old, err := s.Current(ResourceOf(next), KeyOf(next), next.GetUID(), next.GetResourceVersion())
	if err != nil {
		return nil, err
	}
	switch scope {
	case AllButStatus:
		CopyStatus(next, old)
	case StatusOnly:
		given := next
		next = Copy(old)
		CopyStatus(next, given)
	}
	next.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind())
	next.SetUID(old.GetUID())
	next.SetResourceVersion(old.GetResourceVersion())
	next.SetCreationTimestamp(old.GetCreationTimestamp())
	next.SetDeletionTimestamp(old.GetDeletionTimestamp())
	next.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	next.SetGeneration(old.GetGeneration())
	if spec := part(next, "Spec"); scope != StatusOnly && spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), part(old, "Spec").Interface()) {
		next.SetGeneration(old.GetGeneration() + 1)
	} else if equality.Semantic.DeepEqual(old, next) {
		return old, nil
	}
	if err := validate(old, next); err != nil {
		return nil, err
	}
	s.commitOrRemove(author, old, next)
	return next, nil
}

// commitOrRemove stores an object, or removes it if nothing holds up its deletion.
func (s *Store) commitOrRemove(author string, old, next Object) {
	if next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 && ptr.Deref(next.GetDeletionGracePeriodSeconds(), 0) == 0 {
		next = nil
	}
	s.commit(author, old, next)
}

// Delete removes an object, or marks it while it has finalizers or a grace period.
func (s *Store) Delete(author string, r *Resource, key Key, options metav1.DeleteOptions) error {
	old, err := s.deletable(r, key, options)
	if err != nil {
		return err
	}
	s.Remove(author, old, options.GracePeriodSeconds)
	return nil
}

func (s *Store) deletable(r *Resource, key Key, options metav1.DeleteOptions) (Object, error) {
	if ptr.Deref(options.PropagationPolicy, metav1.DeletePropagationBackground) != metav1.DeletePropagationBackground || len(options.DryRun) > 0 {
		return nil, apierrors.NewBadRequest("the sandbox deletes only in the background, and has no dry run")
	}
	conditions := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	return s.Current(r, key, ptr.Deref(conditions.UID, ""), ptr.Deref(conditions.ResourceVersion, ""))
}

// Remove deletes an object that is current. A nil grace period stands for the object's own.
func (s *Store) Remove(author string, old Object, graceSeconds *int64) {
	var grace int64
	if pod, ok := old.(*corev1.Pod); ok && pod.Spec.NodeName != "" && !Finished(pod) {
		grace = ptr.Deref(cmp.Or(graceSeconds, pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds), 0)
	}
	began := Now().Time
	if marked := old.GetDeletionTimestamp(); marked != nil {
		before := ptr.Deref(old.GetDeletionGracePeriodSeconds(), 0)
		if grace >= before {
			return
		}
		began = marked.Add(-time.Duration(before) * time.Second)
	}
	next := Copy(old)
	next.SetDeletionTimestamp(new(metav1.NewTime(began.Add(time.Duration(grace) * time.Second))))
	next.SetDeletionGracePeriodSeconds(&grace)
	next.SetGeneration(old.GetGeneration() + 1)
	s.commitOrRemove(author, old, next)
}
