package api

import "time"

// Protection is an annotation's claim that a pod or node must not be disrupted.
type Protection struct {
	// Annotation is the key that protects, or empty if none does.
	Annotation string
	// Until is when a timed protection ends. It is zero for a lasting one.
	Until time.Time
}

// Holds reports whether there is any protection.
func (p Protection) Holds() bool { return p.Annotation != "" }

func (p Protection) String() string {
	if p.Until.IsZero() {
		return p.Annotation
	}
	return p.Annotation + " until " + p.Until.UTC().Format(time.RFC3339)
}

// ProtectionOf returns what protects a pod or node at the moment. The timed form of do-not-disrupt
// runs from started.
func ProtectionOf(annotations map[string]string, started, now time.Time) Protection {
	switch {
	case len(annotations) == 0:
		return Protection{}
	case annotations[AnnotationDoNotDisrupt] == "true":
		return Protection{Annotation: AnnotationDoNotDisrupt}
	case annotations[AnnotationDoNotEvict] == "true":
		return Protection{Annotation: AnnotationDoNotEvict}
	case annotations[AnnotationDoNotConsolidate] == "true":
		return Protection{Annotation: AnnotationDoNotConsolidate}
	case annotations[AnnotationSafeToEvict] == "false":
		return Protection{Annotation: AnnotationSafeToEvict}
	case annotations[AnnotationScaleDownDisabled] == "true":
		return Protection{Annotation: AnnotationScaleDownDisabled}
	}
	if length, err := time.ParseDuration(annotations[AnnotationDoNotDisrupt]); err == nil && now.Before(started.Add(length)) {
		return Protection{Annotation: AnnotationDoNotDisrupt, Until: started.Add(length)}
	}
	return Protection{}
}
