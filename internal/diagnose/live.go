package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Live lists the causes under one delivery to a running cluster. The record's items are the objects that were
// applied, or those that Argo CD says it manages, as the cluster has them.
func Live(record *delivery.Record) []finding.Finding {
	s := newScene(record, record.After, NoLab{})
	s.refusals()
	for _, key := range s.Keys(delivery.Ordinary, delivery.Hook) {
		if s.now.Has(key) && !s.explain(key) {
			s.hearsay(key)
		} else if item, _ := s.Item(key); !s.now.Has(key) && !s.Refused(key) {
			s.unseen(item.Ref())
		}
	}

	if s.Argo != nil {
		s.application()
	}
	return s.findings
}

// unseen reports an object that was applied, and of which nothing is known since.
func (s *scene) unseen(ref object.Ref) {
	message := fmt.Sprintf("%s was applied, and cannot be read back.", ref.Key())
	fix := "Use an identity that may list it."
	if ref.Key().Is("batch", "Job") && s.now.Lacks(ref.Key()) {
		message = fmt.Sprintf("%s was applied and is gone, and it was not seen to end.", ref.Key())
		fix = "Use an identity that may watch Jobs, or give the Job a longer ttlSecondsAfterFinished."
	}
	s.report(finding.NoCause, ref.Kind, ref, nil, message, fix)
}

// application adds what only Argo CD's word shows.
func (s *scene) application() {
	s.argoErrors()
	argo := s.Argo
	if argo.Health != "Healthy" {
		s.customReferences()
	}

	var open []string
	for _, resource := range argo.Resources {
		if resource.Sync == "OutOfSync" || (resource.Health != "" && resource.Health != "Healthy") {
			open = append(
				open,
				strings.TrimSuffix(
					fmt.Sprintf(
						"%s is %s: %s",
						resource.Ref,
						cmp.Or(strings.TrimPrefix(resource.Health, "Healthy"), resource.Sync),
						resource.Message,
					),
					": ",
				),
			)
		}
	}

	state := strings.TrimSpace(fmt.Sprintf("Argo CD calls it %s and %s. %s", argo.Sync, argo.Health, list(open)))
	switch {
	case finding.Verdict(s.findings) != finding.Pass:
	case argo.Failed && argo.Sync != "Synced":
		s.report(
			finding.Refused,
			"",
			object.Ref{},
			nil,
			"The last sync failed: "+sentence(argo.Message),
			finding.Refused.Remedy,
		)
	case argo.Sync == "OutOfSync":
		s.report(finding.OutOfSync, "", object.Ref{}, nil, sentence(state), finding.OutOfSync.Remedy)
	case argo.Sync != "Synced" || (argo.Health != "Healthy" && argo.Health != "Suspended"):
		s.report(
			finding.NoCause,
			"",
			object.Ref{},
			nil,
			sentence(state)+" Nothing that could be read says why.",
			"Look again in a minute, and at Argo CD's own log.",
		)
	}

	for i := range s.findings {
		forApplication(&s.findings[i], s.Record)
	}
}

var notFound = regexp.MustCompile(
	`(secret|configmap|serviceaccount|persistentvolumeclaim|storageclass\.storage\.k8s\.io) "[^"]+" not found|couldn't find key`,
)

// hearsay passes on what the cluster last said of an object for which no rule has a cause. Often that is
// because the object that it lacks may not be read.
func (s *scene) hearsay(key object.Key) {
	o := s.now.Get(key)
	said := s.lastWarning(o.GetUID(), "", "")
	if failed := object.ConditionOf(o, "Failed"); failed.True() || snapshot.Failed(o) {
		s.report(
			finding.CrashLoop,
			key.String(),
			object.RefOf(o),
			nil,
			fmt.Sprintf(
				"%s has failed: %s",
				key,
				sentence(cmp.Or(failed.Message, object.String(o, "status", "message"), "it does not say why")),
			),
			finding.CrashLoop.Remedy,
		)
		return
	}

	for _, pod := range s.now.Pods(o) {
		if pod.Status.Phase == corev1.PodPending {
			said = cmp.Or(s.lastWarning(pod.UID, "", ""), said)
		}
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if status.State.Waiting != nil {
				said = cmp.Or(status.State.Waiting.Message, said)
			}
		}
	}

	rule := finding.Unhealthy
	message := fmt.Sprintf("%s is not ready: %s", key, sentence(said))
	if match := notFound.FindStringSubmatch(said); match != nil {
		rule = cmp.Or(
			map[string]*finding.Rule{"": finding.MissingKey, "secret": finding.MissingSecret, "configmap": finding.MissingConfigMap,
				"serviceaccount": finding.MissingServiceAccount, "persistentvolumeclaim": finding.MissingClaim}[match[1]],
			finding.MissingStorageClass,
		)
	} else if said == "" {
		rule = finding.NoCause
		message = fmt.Sprintf(
			"%s is not ready: %s Nothing that could be read says why.",
			key,
			sentence(s.now.Unready(key)),
		)
	}

	fix := rule.Remedy
	if said == "" {
		fix = "Look again in a minute."
	}

	s.report(rule, key.String(), object.RefOf(o), nil, message, fix)
}

// NoLab stands in where there is no chart to experiment on.
type NoLab struct{}

// Generated knows of nothing.
func (NoLab) Generated(manifest.Conditions, object.Key, object.Path) []string { return nil }

// Differs knows of nothing.
func (NoLab) Differs(_, _ manifest.Conditions, _ object.Key, _ object.Path) []manifest.Factor {
	return nil
}

// Supplies knows of nothing.
func (NoLab) Supplies(manifest.Conditions, object.Key, object.Path) string { return "" }

// Spells knows of no source.
func (NoLab) Spells(manifest.Conditions, object.Key, string) bool { return false }
