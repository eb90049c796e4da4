package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// prepareLimitRange lets a maximum stand in for a missing default limit, and that or else a minimum for a default request.
func prepareLimitRange(limitRange *corev1.LimitRange) (problem string) {
	for i := range limitRange.Spec.Limits {
		item, field := &limitRange.Spec.Limits[i], fmt.Sprintf("spec.limits[%d]", i)
		problem = cmp.Or(problem, oneOf(field+".type", cmp.Or(item.Type, "none"),
			corev1.LimitTypeContainer, corev1.LimitTypePod, corev1.LimitTypePersistentVolumeClaim))
		if item.Type == corev1.LimitTypeContainer {
			item.Default = withDefaults(item.Default, item.Max)
			item.DefaultRequest = withDefaults(withDefaults(item.DefaultRequest, item.Default), item.Min)
			problem = cmp.Or(problem, checkResources(field, item.DefaultRequest))
		}
	}
	return problem
}

func withDefaults(given, defaults corev1.ResourceList) corev1.ResourceList {
	if len(defaults) == 0 {
		return given
	}
	merged := maps.Clone(defaults)
	maps.Copy(merged, given)
	return merged
}

// defaultResources runs after requests were taken from a container's own limits, so a default limit never becomes a request.
func (a *applier) defaultResources(pod *corev1.Pod) {
	for _, limitRange := range a.limitRanges[pod.Namespace] {
		for _, item := range limitRange.Spec.Limits {
			for c := range containersOf(&pod.Spec) {
				if item.Type == corev1.LimitTypeContainer {
					c.Resources.Limits = withDefaults(c.Resources.Limits, item.Default)
					c.Resources.Requests = withDefaults(c.Resources.Requests, item.DefaultRequest)
				}
			}
		}
	}
}

// checkLimitRanges returns why the API server would reject a pod that has its defaults, or "".
func (a *applier) checkLimitRanges(pod *corev1.Pod) (problem string) {
	for _, limitRange := range a.limitRanges[pod.Namespace] {
		for _, item := range limitRange.Spec.Limits {
			switch item.Type {
			case corev1.LimitTypeContainer:
				for c := range containersOf(&pod.Spec) {
					problem = cmp.Or(problem, checkBounds("container "+c.Name, c.Resources, item))
				}
			case corev1.LimitTypePod:
				options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
				total := corev1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod, options), Limits: resourcehelper.PodLimits(pod, options)}
				problem = checkBounds("it", total, item)
			}
			if problem != "" {
				return problem + " in the LimitRange " + limitRange.Name
			}
		}
	}
	return ""
}

func checkBounds(subject string, asked corev1.ResourceRequirements, item corev1.LimitRangeItem) string {
	for _, name := range slices.Sorted(maps.Keys(withDefaults(withDefaults(item.Min, item.Max), withDefaults(item.DefaultRequest, item.MaxLimitRequestRatio)))) {
		request, hasRequest := asked.Requests[name]
		limit, hasLimit := asked.Limits[name]
		least, hasMin := item.Min[name]
		most, hasMax := item.Max[name]
		ratio, hasRatio := item.MaxLimitRequestRatio[name]
		var rule string
		switch {
		case hasMin && (!hasRequest || request.Cmp(least) < 0 || hasLimit && limit.Cmp(least) < 0):
			rule = "the minimum is " + least.String()
		case hasMax && (!hasLimit || limit.Cmp(most) > 0 || request.Cmp(most) > 0):
			rule = "the maximum is " + most.String()
		case hasRatio && (request.IsZero() || limit.IsZero() || float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(ratio.MilliValue())):
			rule = "the limit may be at most " + ratio.String() + " times the request"
		case hasLimit && item.Type == corev1.LimitTypeContainer && request.Cmp(limit) > 0:
			rule = "a request may not exceed its limit, with the defaults"
		default:
			continue
		}
		return fmt.Sprintf("%s has %s and %s for %s, but %s", subject, describe("request", request, hasRequest), describe("limit", limit, hasLimit), name, rule)
	}
	return ""
}

func describe(what string, amount resource.Quantity, given bool) string {
	if !given {
		return "no " + what
	}
	return "a " + what + " of " + amount.String()
}
