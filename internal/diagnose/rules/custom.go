package rules

import (
	"cmp"
	"regexp"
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

// customReferences checks what custom resources name, by the shape of the field. No operator runs that would fail
// on it.
func (t *tracer) customReferences() {
	for _, o := range t.Delivered() {
		ref := object.RefOf(o)
		if !t.isCustom(ref.Key()) || describesOthers.MatchString(ref.Key().GroupKind().String()) {
			continue
		}

		item, _ := t.Item(ref.Key())
		object.Walk(item.Object.Object, func(path object.Path, value any) bool {
			if endsInField(path) {
				t.customField(ref, path, value)
			}
			return len(path) == 0 || (path.Under("spec") && !isSwitchedOff(value))
		})
	}
}

func endsInField(path object.Path) bool { return len(path) > 0 && path[len(path)-1].Field != "" }

func isSwitchedOff(part any) bool { return object.Fields("enabled").Get(part) == false }

func isObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func (t *tracer) customField(ref object.Ref, path object.Path, value any) {
	field := path.Last()
	name, _ := value.(string)
	namesNeighbour := isObjectName(name) && ref.Namespace != ""

	isClass := field == "storageClassName" || field == "storageClass"
	isAccount := field == "serviceAccountName" || field == "serviceAccount"
	isSecretName := (strings.HasSuffix(field, "ecretName") || strings.HasPrefix(field, "existingSecret")) &&
		!strings.HasSuffix(field, "Key")

	switch {
	case isClass && isObjectName(name) && t.Now.Lacks(storageClass(name)):
		t.missingClass(ref, path, ref.String(), name)

	case isAccount && namesNeighbour:
		t.customNeed(ref, workload.Need{Object: object.Core("ServiceAccount", ref.Namespace, name), Path: path}, false)

	case isSecretName && namesNeighbour:
		isInput := strings.Contains(path.String(), "volumes[") || field == "existingSecret"
		t.customNeed(ref, workload.Need{Object: object.Core("Secret", ref.Namespace, name), Path: path}, isInput)

	case field == "nodeSelector":
		t.customNodeSelector(ref, path, value)

	case secretField.MatchString(field), configField.MatchString(field):
		t.customSelector(ref, path, value)
	}
}

func (t *tracer) customNodeSelector(ref object.Ref, path object.Path, value any) {
	pod := object.Convert[corev1.PodSpec](map[string]any{"nodeSelector": value})
	if len(pod.NodeSelector) == 0 {
		return
	}

	for _, f := range fitsNoNode(t.View, ref, path[:len(path)-1], pod) {
		f.Severity = finding.Watch // it may only filter nodes, as a DaemonSet's does
		t.report(NoMatchingNode, f)
	}
}

// keySelector is how custom resources commonly name a Secret or a ConfigMap.
type keySelector struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
	Optional  bool   `json:"optional"`
}

func (t *tracer) customSelector(ref object.Ref, path object.Path, value any) {
	selector := object.Convert[keySelector](value)
	namespace := cmp.Or(selector.Namespace, ref.Namespace)
	if namespace == "" || !isObjectName(selector.Name) {
		return
	}

	kind := "Secret"
	if configField.MatchString(path.Last()) {
		kind = "ConfigMap"
	}

	need := workload.Need{
		Object:   object.Core(kind, namespace, selector.Name),
		Optional: selector.Optional,
		Path:     path.Field("name"),
	}
	if selector.Key != "" {
		need.Keys = []string{selector.Key}
	}

	t.customNeed(ref, need, selector.Key != "" || strings.HasSuffix(path.Last(), "Ref"))
}

// forCustomResource words a message about a pod's need for something that has no pods.
var forCustomResource = strings.NewReplacer("cannot start", "cannot work", "cannot create pods", "cannot work")

// customNeed checks one reference. Unless it is certainly an input, the operator may make the object itself.
func (t *tracer) customNeed(by object.Ref, need workload.Need, isInput bool) {
	key := need.Object
	path := need.Path.String()

	isOutput := strings.Contains(path, "privateKey") ||
		(key.IsSecret() && len(need.Keys) == 0 && namesOutput.MatchString(path))
	isStandIn := t.Now.Has(key) && assume.IsStandIn(t.Now.Get(key))
	_, mayBeCreated := t.mayCreate(key)
	if isOutput || isStandIn || t.isPromised(key) || (mayBeCreated && !isInput) {
		return
	}

	t.adjusted(func() { t.unmet(by, need) }, func(f *Finding) {
		f.Message = forCustomResource.Replace(f.Message)
		if !isInput && !t.Given(key.Name) && key.IsSecret() {
			f.Severity = finding.Watch
		}
	})
}
