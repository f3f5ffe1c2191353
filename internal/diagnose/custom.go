package diagnose

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var (
	// describesOthers matches the kinds whose fields are patterns or templates for other objects.
	describesOthers = regexp.MustCompile(`(?i)kyverno|gatekeeper|Template|^Application|^Composition|^HelmRelease`)
	// namesOutput matches the fields that name a Secret which the operator writes.
	namesOutput = regexp.MustCompile(`(?i)target|destination|write|output|generate`)
	secretField = regexp.MustCompile(`[sS]ecret(Name|(Key)?Ref)?$`)
	configField = regexp.MustCompile(`[cC]onfigMap(Key)?Ref$`)
)

// customReferences checks what custom resources name, by the shape of the field. No operator runs that
// would fail on it.
func (s *scene) customReferences() {
	for _, o := range s.delivered() {
		key := object.KeyOf(o)
		if !s.now.Kinds[key.GroupKind()].Custom || describesOthers.MatchString(key.GroupKind().String()) {
			continue
		}

		item, _ := s.Item(key)
		object.Walk(item.Object.Object, func(path object.Path, value any) bool {
			if len(path) > 0 && path[len(path)-1].Field != "" {
				s.customField(o, path, value)
			}
			return len(path) == 0 || (path.Under("spec") && object.Fields("enabled").Get(value) != false)
		})
	}
}

func (s *scene) customField(o *object.Object, path object.Path, value any) {
	ref := object.RefOf(o)
	field := path.Last()
	name, _ := value.(string)
	named := len(validation.IsDNS1123Subdomain(name)) == 0
	switch {
	case (field == "storageClassName" || field == "storageClass") && named && s.now.Lacks(storageClass(name)):
		s.missingClass(ref, path, ref.String(), name)
	case (field == "serviceAccountName" || field == "serviceAccount") && named && ref.Namespace != "":
		s.customNeed(o, workload.Need{Object: object.Core("ServiceAccount", ref.Namespace, name), Path: path}, false)
	case (strings.HasSuffix(field, "ecretName") || strings.HasPrefix(field, "existingSecret")) && named && ref.Namespace != "" && !strings.HasSuffix(field, "Key"):
		s.customNeed(
			o,
			workload.Need{Object: object.Core("Secret", ref.Namespace, name), Path: path},
			strings.Contains(path.String(), "volumes[") || field == "existingSecret",
		)
	case field == "nodeSelector":
		if pod := object.Convert[corev1.PodSpec](map[string]any{field: value}); len(pod.NodeSelector) > 0 {
			if f := s.noNodeMatches(ref, path[:len(path)-1], pod); f != nil {
				f.Severity = finding.Watch // it may only filter nodes, as a DaemonSet's does
			}
		}
	case secretField.MatchString(field), configField.MatchString(field):
		selector := object.Convert[struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
			Key       string `json:"key"`
			Optional  bool   `json:"optional"`
		}](value)

		if selector.Namespace == "" {
			selector.Namespace = ref.Namespace
		}

		need := workload.Need{
			Object:   object.Core("Secret", selector.Namespace, selector.Name),
			Optional: selector.Optional,
			Path:     path.Field("name"),
		}
		if configField.MatchString(field) {
			need.Object.Kind = "ConfigMap"
		}
		if selector.Key != "" {
			need.Keys = []string{selector.Key}
		}
		if selector.Namespace != "" && len(validation.IsDNS1123Subdomain(selector.Name)) == 0 {
			s.customNeed(o, need, selector.Key != "" || strings.HasSuffix(field, "Ref"))
		}
	}
}

// customNeed checks one reference. Unless it is certainly an input, the operator may make the object itself.
func (s *scene) customNeed(o *object.Object, need workload.Need, input bool) {
	path := need.Path.String()
	if strings.Contains(path, "privateKey") ||
		(need.Object.IsSecret() && len(need.Keys) == 0 && namesOutput.MatchString(path)) ||
		s.promised(need.Object) {
		return
	}
	if live := s.now.Get(need.Object); live != nil && assume.IsStandIn(live) {
		return
	}

	if !input && slices.ContainsFunc(s.now.Actors, func(a workload.Actor) bool {
		return a.May(s.now.Access(need.Object), "create") && !assume.KnownOperator(a)
	}) {
		return
	}

	from := len(s.findings)
	s.unmet(object.RefOf(o), need)
	for i := from; i < len(s.findings); i++ {
		f := &s.findings[i]
		f.Message = strings.NewReplacer("cannot start", "cannot work", "cannot create pods", "cannot work").
			Replace(f.Message)
		if !input && !s.Given(need.Object.Name) && need.Object.IsSecret() {
			f.Severity = finding.Watch
		}
	}
}
