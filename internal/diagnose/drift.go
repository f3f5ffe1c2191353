package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

var replicas = object.Fields("spec", "replicas")

// drift finds the fields that the chart sets and the cluster takes back.
func (s *scene) drift() {
	for _, o := range s.delivered() {
		item, _ := s.Item(object.KeyOf(o))
		if s.autoscalerOf(item.Key()) != nil && replicas.Get(item.Object.Object) != nil &&
			!s.Argo.Ignores(item.Key(), replicas) {
			s.autoscalerOwns(item.Ref())
		}
		if item.Role == delivery.Ordinary && s.Argo != nil && s.Argo.SelfHeal && item.Key().Is("batch", "Job") &&
			object.Has(o, "spec", "ttlSecondsAfterFinished") {
			s.report(
				finding.JobReruns,
				item.Key().String(),
				item.Ref(),
				object.Fields("spec", "ttlSecondsAfterFinished"),
				fmt.Sprintf(
					"%s is removed by its TTL once it has finished. Argo CD then finds it missing and runs it again, without end.",
					item.Ref(),
				),
				finding.JobReruns.Remedy,
			)
		}
	}

	if s.Argo == nil || s.Halted() {
		return
	}

	for _, resource := range s.Argo.Resources {
		if resource.Sync == "OutOfSync" && resource.Live != nil && resource.Wanted != nil {
			s.outOfSync(resource)
		}
		if resource.Health != "" && resource.Health != "Healthy" && resource.Health != "Suspended" &&
			s.now.Unready(resource.Key()) == "" {
			s.waitsForReady(resource.Key())
		}
	}

	s.argoErrors()
	if (s.Argo.Sync != "Synced" || (s.Argo.Health != "Healthy" && s.Argo.Health != "Suspended")) &&
		finding.Verdict(s.findings) == finding.Pass &&
		s.Phase == delivery.Install {
		var open []object.Ref
		for _, resource := range s.Argo.Resources {
			if resource.Sync == "OutOfSync" {
				open = append(open, resource.Ref)
			}
		}
		s.report(
			finding.NoCause,
			"argocd",
			object.Ref{},
			nil,
			fmt.Sprintf(
				"Argo CD's Application is %s and %s. Out of sync: %s.",
				s.Argo.Sync,
				s.Argo.Health,
				cmp.Or(list(open), "nothing"),
			),
			finding.NoCause.Remedy,
		)
	}
}

var byProject = regexp.MustCompile(
	`not permitted in project|allowed destinations in project|referencing project \S+ which does not exist|not permitted to use project`,
)

// argoErrors passes on what Argo CD holds against the Application itself.
func (s *scene) argoErrors() {
	for _, condition := range s.Argo.Conditions {
		rule := finding.Refused
		switch {
		case !strings.HasSuffix(condition.Type, "Error") || (condition.Type == "SyncError" && len(s.Refusals) > 0):
			continue
		case strings.Contains(condition.Message, delivery.WipesOut):
			s.report(finding.RendersNothing, "", object.Ref{}, nil, "The source renders no object any longer. Argo CD does not prune all that an Application has, and so stays OutOfSync.",
				"Correct the source. If it is meant to be empty, set syncPolicy.automated.allowEmpty, or delete the Application.").Severity = finding.Blocked
			continue
		case byProject.MatchString(condition.Message):
			rule = finding.ProjectForbids
		case strings.Contains(condition.Message, "failed to generate manifest"):
			rule = finding.RenderFails
		}

		s.report(
			rule,
			condition.Type+condition.Message,
			object.Ref{},
			nil,
			fmt.Sprintf(
				"Argo CD reports: %s (%s).",
				strings.TrimSuffix(sentence(condition.Message), "."),
				condition.Type,
			),
			rule.Remedy,
		)
	}
}

// waitsForReady reports an object that is ready by our measure but not by the installer's.
func (s *scene) waitsForReady(key object.Key) {
	if item, _ := s.Item(key); item.Role == delivery.Hook && key.Is("", "Pod") {
		s.report(finding.Unhealthy, key.String(), item.Ref(), object.Fields("spec", "restartPolicy"),
			fmt.Sprintf("The hook %s has restartPolicy Always, so it never ends, and %s waits for ever.", key, installer(s.Leg)), "Set restartPolicy: Never.").Severity = finding.Blocked
		return
	}

	if o := s.now.Get(key); key.Is("batch", "Job") && object.ConditionOf(o, "Suspended").True() {
		s.report(
			finding.Unhealthy,
			key.String(),
			s.ref(key),
			object.Fields("spec", "suspend"),
			fmt.Sprintf(
				"%s has spec.suspend set, and %s waits until it starts.",
				key,
				installer(s.Leg),
			),
			"Leave it out of the release, or do not wait.",
		)
		return
	}

	message := fmt.Sprintf("%s waits for %s.", installer(s.Leg), key)
	if s.Argo != nil {
		if i := slices.IndexFunc(
			s.Argo.Resources,
			func(r delivery.ArgoResource) bool { return r.Key() == key },
		); i >= 0 {
			message = fmt.Sprintf(
				"Argo CD calls %s %s: %s",
				key,
				s.Argo.Resources[i].Health,
				sentence(s.Argo.Resources[i].Message),
			)
		}
	}

	s.report(
		finding.Unhealthy,
		key.String(),
		s.ref(key),
		nil,
		message,
		"Change what the message names, or give Argo CD another health check for the kind.",
	)
}

func (s *scene) outOfSync(resource delivery.ArgoResource) {
	key := resource.Key()
	changes, _ := compare.Meaningful(resource.Live, resource.Wanted, resource.Wanted)
	if len(changes) == 0 {
		changes = compare.Diff(resource.Live, resource.Wanted) // Argo CD minds what we would overlook
	}

	changes = slices.DeleteFunc(changes, func(change compare.Change) bool {
		return s.owned(resource.Ref, change.Path) != nil || len(s.lab.Generated(s.Conditions, key, change.Path)) > 0
	})
	if len(changes) == 0 {
		return
	}

	first := changes[0]
	paths := compare.Paths(changes)
	f := s.report(finding.NeverInSync, key.String(), resource.Ref, first.Path,
		fmt.Sprintf(
			"%s is OutOfSync right after a sync: the chart asks for %s in %s, and the cluster stores %s.%s",
			key,
			show(key, first.Path, first.B),
			first.Path,
			show(key, first.Path, first.A),
			alsoIn(paths),
		), finding.NeverInSync.Remedy)
	f.Paste = ignoring(key, paths...)
	f.Paths = paths
}

// owned reports a field that a controller is known to own, or returns nil.
func (s *scene) owned(ref object.Ref, path object.Path) *finding.Finding {
	item, _ := s.Item(ref.Key())
	switch {
	case path.Overlaps(replicas) && s.autoscalerOf(ref.Key()) != nil:
		return s.autoscalerOwns(ref)
	case path.Under("rules") && item.Object != nil && object.Has(item.Object, "aggregationRule"):
		f := s.report(
			finding.AggregatedRules,
			ref.String(),
			ref,
			object.Fields("rules"),
			fmt.Sprintf(
				"%s has an aggregationRule and also sets rules, which the control plane overwrites. Each later delivery contends for them.",
				ref,
			),
			finding.AggregatedRules.Remedy,
		)
		f.Paste = ignoring(ref.Key(), object.Fields("rules"))
		return f
	}
	return nil
}

func (s *scene) autoscalerOwns(ref object.Ref) *finding.Finding {
	f := s.report(
		finding.AutoscalerOwnsReplicas,
		ref.String(),
		ref,
		replicas,
		fmt.Sprintf(
			"%s sets spec.replicas although %s scales it. Once it has, Helm and kubectl meet a conflict and Argo CD scales it back.",
			ref,
			object.RefOf(s.autoscalerOf(ref.Key())),
		),
		finding.AutoscalerOwnsReplicas.Remedy,
	)
	f.Paste = ignoring(ref.Key(), replicas)
	return f
}

func (s *scene) autoscalerOf(key object.Key) *object.Object {
	if s.autoscalers == nil {
		s.autoscalers = map[object.Key]*object.Object{}
		for _, o := range s.After.List("autoscaling", "HorizontalPodAutoscaler") {
			s.autoscalers[snapshot.ScaleTarget(o)] = o
		}

		// KEDA would make an autoscaler for each of these.
		for _, o := range s.After.List("keda.sh", "ScaledObject") {
			target := snapshot.ScaleTarget(o)
			target.Group = cmp.Or(target.Group, "apps")
			target.Kind = cmp.Or(target.Kind, "Deployment")
			s.autoscalers[target] = o
		}
	}
	return s.autoscalers[key]
}

// ignoring is the part of an Application that makes Argo CD leave fields alone.
func ignoring(key object.Key, paths ...object.Path) *finding.Paste {
	var text strings.Builder
	fmt.Fprintf(
		&text,
		"spec:\n  ignoreDifferences:\n    - group: %q\n      kind: %s\n      name: %q\n      jsonPointers:\n",
		key.Group,
		key.Kind,
		key.Name,
	)
	for _, path := range paths {
		fmt.Fprintf(&text, "        - %q\n", path.Pointer())
	}
	text.WriteString("  syncPolicy:\n    syncOptions: [CreateNamespace=true, RespectIgnoreDifferences=true]\n")
	return &finding.Paste{Application: text.String()}
}

func alsoIn(paths []object.Path) string {
	if len(paths) < 2 {
		return ""
	}
	return fmt.Sprintf(" So it is with %s.", list(paths[1:]))
}
