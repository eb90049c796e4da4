package fakeec2

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// Fault is what happens to some requests.
type Fault struct {
	// Action is one such as CreateFleet. Empty stands for all.
	Action string `json:"action,omitempty"`
	// Times is how many requests suffer, the SDK's retries included. 0 stands for all.
	Times int `json:"times,omitempty"`
	// Code fails the request before it takes effect. Status defaults to 400, or to 503 for RequestLimitExceeded.
	Code   string `json:"code,omitempty"`
	Status int    `json:"status,omitempty"`
	// LoseReply drops the connection after the request has taken effect.
	LoseReply bool `json:"loseReply,omitempty"`
	// Delay holds back the reply after the request has taken effect.
	Delay time.Duration `json:"delay,omitempty"`
}

// SetFaults replaces the faults. A request suffers the first that covers it.
func (s *Server) SetFaults(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = slices.Clone(faults)
}

// arrive counts a request, and returns its fate.
func (s *Server) arrive(action string) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[action]++
	at := slices.IndexFunc(s.faults, func(f Fault) bool { return f.Action == "" || f.Action == action })
	if at < 0 {
		return Fault{}
	}
	fault := s.faults[at]
	if s.faults[at].Times--; fault.Times == 1 {
		s.faults = slices.Delete(s.faults, at, at+1)
	}
	return fault
}

// answer runs a request under its fault, and writes what comes of it.
func (s *Server) answer(w http.ResponseWriter, r *http.Request, action string, run func() (string, *apiError), renderError func(*apiError) string) {
	fault := s.arrive(action)
	var body string
	var err *apiError
	switch {
	case fault.Code == throttle.code:
		err = throttle
	case fault.Code != "":
		err = &apiError{cmp.Or(fault.Status, http.StatusBadRequest), fault.Code, "injected fault"}
	default:
		body, err = run()
	}
	if fault.Delay > 0 {
		select {
		case <-s.clock.After(fault.Delay):
		case <-r.Context().Done():
		}
	}
	if fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	if err != nil {
		body = renderError(err)
		w.WriteHeader(err.status)
	}
	_, _ = io.WriteString(w, body) // A caller that has left needs no reply.
}

var throttle = &apiError{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}

// take draws on one of EC2's default buckets. They fill in real time, as clients pace themselves.
func (s *Server) take(bucket string, tokens int) *apiError {
	if s.buckets[bucket] == nil {
		burst, refill := 50, rate.Limit(5)
		switch {
		case strings.HasPrefix(bucket, "Describe"):
			burst, refill = 100, 20
		case bucket == "TerminateInstances":
			burst = 100
		case bucket == "launched":
			burst, refill = 1000, 2
		case bucket == "terminated":
			burst, refill = 1000, 20
		}
		s.buckets[bucket] = rate.NewLimiter(refill, burst)
	}
	if !s.buckets[bucket].AllowN(time.Now(), tokens) {
		s.throttled++
		return throttle
	}
	return nil
}

type queryAction func(*Server, *Form) (markup, *apiError)

var ec2Actions = map[string]queryAction{
	"DescribeInstanceTypes": (*Server).describeInstanceTypes, "DescribeInstanceTypeOfferings": (*Server).describeOfferings,
	"DescribeSpotPriceHistory": (*Server).describeSpotPrices, "DescribeSubnets": (*Server).describeSubnets,
	"DescribeSecurityGroups": (*Server).describeGroups, "DescribeImages": (*Server).describeImages,
	"DescribeCapacityReservations": (*Server).describeReservations, "DescribePlacementGroups": (*Server).describePlacementGroups,
	"CreateLaunchTemplate": (*Server).createTemplate, "DescribeLaunchTemplates": (*Server).describeTemplates,
	"DeleteLaunchTemplate": (*Server).deleteTemplate, "CreateFleet": (*Server).createFleet,
	"DescribeInstances": (*Server).describeInstances, "TerminateInstances": (*Server).terminateInstances,
	"DescribeInstanceStatus": (*Server).describeInstanceStatus, "DescribeReservedInstances": (*Server).describeReservedInstances,
}

func unknownAction(action string) *apiError {
	return reject("InvalidAction", "The action %s is not valid for this web service.", action)
}

func (s *Server) serveAction(w http.ResponseWriter, r *http.Request) {
	if _, action, isJSON := strings.Cut(r.Header.Get("X-Amz-Target"), "."); isJSON {
		s.answer(w, r, action, func() (string, *apiError) { return s.runJSON(r, action) }, jsonError)
		return
	}
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	form := parseForm(r.PostForm)
	action, run, errorPath := form.Get("Action"), s.runEC2, "Response/Errors/Error"
	if form.Get("Version") == "2010-05-08" {
		run, errorPath = s.runIAM, "ErrorResponse/Error"
	}
	if action == "GetCallerIdentity" {
		run = func(string, *Form) (markup, *apiError) {
			return leaf("GetCallerIdentityResult/Account", AccountID), nil
		}
	}
	s.answer(w, r, action, func() (string, *apiError) {
		s.mu.Lock()
		defer s.mu.Unlock()
		body, err := run(action, form)
		return string(element(action+"Response", body)), err
	}, func(err *apiError) string {
		return string(element(errorPath, leaf("Code", err.code), leaf("Message", err.message)))
	})
}

func (s *Server) runEC2(action string, form *Form) (markup, *apiError) {
	if err := s.take(action, 1); err != nil {
		return "", err
	}
	if form.Get("DryRun") == "true" {
		return "", s.dryRun(form)
	}
	if ec2Actions[action] == nil {
		return "", unknownAction(action)
	}
	return ec2Actions[action](s, form)
}

func (s *Server) dryRun(form *Form) *apiError {
	_, err := s.fleetTemplates(form)
	err = cmp.Or(s.authorizeTags(form), err)
	if profile := form.Get("IamInstanceProfile.Name"); profile != "" {
		err = cmp.Or(err, s.checkProfile(profile))
	}
	return cmp.Or(err, &apiError{http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."})
}

func jsonError(err *apiError) string {
	return encode(map[string]string{"__type": err.code, "code": err.code, "message": err.message})
}

func encode[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
