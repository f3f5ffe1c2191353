package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// What a real cluster's events say.

// lastWarning is the message of the latest warning about an object. An empty container or reason stands for any.
func (v View) lastWarning(uid types.UID, container, reason string) (message string) {
	latest := ""
	for _, event := range v.Now.List("", "Event") {
		part := object.String(event, "involvedObject", "fieldPath")
		isAboutIt := object.String(event, "involvedObject", "uid") == string(uid) &&
			(container == "" || part == "" || strings.Contains(part, "{"+container+"}"))
		isWanted := object.String(event, "type") == corev1.EventTypeWarning &&
			(reason == "" || object.String(event, "reason") == reason)
		if !isAboutIt || !isWanted {
			continue
		}

		// A probe that kills says more than one that only withholds traffic, however old its event is.
		text := object.String(event, "message")
		kills := reason != "" && !strings.HasPrefix(text, "Readiness")
		when := cmp.Or(object.String(event, "lastTimestamp"), object.String(event, "eventTime"))

		if rank := fmt.Sprint(kills, when); rank >= latest {
			latest = rank
			message = text
		}
	}
	return message
}

// passOnLastWarning reports what a real cluster last said of an object for which no rule has a cause. Often that is
// because this identity may not read the object that is missing.
func (t *tracer) passOnLastWarning(key object.Key) {
	o := t.Now.Get(key)
	f := Finding{Cause: key.String(), Object: new(object.RefOf(o))}

	if failed := object.ConditionOf(o, "Failed"); failed.True() || snapshot.Failed(o) {
		why := cmp.Or(failed.Message, object.String(o, "status", "message"), "it does not say why")
		f.Message = fmt.Sprintf("%s has failed: %s", key, sentence(why))
		t.report(CrashLoop, f)
		return
	}

	warning := t.lastWarningUnder(o)
	if t.isOutOfDate(warning, key.Namespace) {
		hasWaitedForIt := func(stall delivery.Stall) bool { return slices.Contains(stall.Waiting, key) }
		if !t.stalled && slices.ContainsFunc(t.Stalls, hasWaitedForIt) {
			return // that wait has the finding
		}
		warning = ""
	}

	if warning == "" {
		f.Message = fmt.Sprintf("%s is not ready: %s Nothing that could be read says why.",
			key, sentence(t.Now.Unready(key)))
		f.Fix = "Look again in a minute."
		t.report(NoCause, f)
		return
	}

	f.Message = fmt.Sprintf("%s is not ready: %s", key, sentence(warning))
	t.report(ruleForWarning(warning), f)
}

// lastWarningUnder prefers what is said of a workload's containers, and then of its pods.
func (v View) lastWarningUnder(o *object.Object) string {
	warning := v.lastWarning(o.GetUID(), "", "")

	for _, pod := range v.Now.Pods(o) {
		if pod.Status.Phase == corev1.PodPending {
			warning = cmp.Or(v.lastWarning(pod.UID, "", ""), warning)
		}

		for _, status := range snapshot.Statuses(pod) {
			if status.State.Waiting != nil {
				warning = cmp.Or(status.State.Waiting.Message, warning)
			}
		}
	}
	return warning
}

// isOutOfDate reports whether a warning misses a Secret or a ConfigMap that has come since. A kubelet may take two
// minutes to try again.
func (v View) isOutOfDate(warning, namespace string) bool {
	match := notFound.FindStringSubmatch(warning)
	if match == nil {
		return false
	}

	kind, isConfig := map[string]string{"secret": "Secret", "configmap": "ConfigMap"}[match[1]]
	return isConfig && v.Now.Has(object.Key{Kind: kind, Namespace: namespace, Name: match[2]})
}

var notFound = regexp.MustCompile(
	`(secret|configmap|serviceaccount|persistentvolumeclaim|storageclass\.storage\.k8s\.io) "([^"]+)" not found` +
		`|couldn't find key`)

func ruleForWarning(warning string) *Rule {
	match := notFound.FindStringSubmatch(warning)
	if match == nil {
		return Unhealthy
	}

	switch match[1] {
	case "":
		return MissingKey
	case "secret":
		return MissingSecret
	case "configmap":
		return MissingConfigMap
	case "serviceaccount":
		return MissingServiceAccount
	case "persistentvolumeclaim":
		return MissingClaim
	}
	return MissingStorageClass
}
