package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// refusalRules are tried in order. Each installer words a refusal in its own way, but passes the API server's words on.
var refusalRules = []struct {
	pattern *regexp.Regexp
	report  func(s *scene, r delivery.Refusal, match []string)
}{
	{regexp.MustCompile(delivery.NotOurs + `: ([^.]*(\.\w[^.]*)*)`), (*scene).notOurs},
	{byProject, func(s *scene, r delivery.Refusal, _ []string) {
		s.report(
			finding.ProjectForbids,
			r.Message,
			r.Object,
			nil,
			fmt.Sprintf("%s is refused: %s", r.Object, sentence(r.Message)),
			finding.ProjectForbids.Remedy,
		)
	}},
	{regexp.MustCompile(`namespaces "([^"]+)" not found`), (*scene).missingNamespace},
	{
		regexp.MustCompile(
			`no matches for kind|failed to discover server resources|Kubernetes API could not find|could not find the requested resource|"" not found`,
		),
		(*scene).missingKind,
	},
	{failedWebhook, func(s *scene, r delivery.Refusal, match []string) {
		s.webhook(r.Object, r.Object.String(), match[1], r.Passing)
	}},
	{regexp.MustCompile(`serviceaccount "([^"]+)" not found`), (*scene).accountComesLate},
	{regexp.MustCompile(`sh\.helm\.release\.v1`), (*scene).recordTooLarge},
	{regexp.MustCompile(`metadata\.annotations: Too long`), (*scene).annotationTooLarge},
	{regexp.MustCompile(`(\.\S+): duplicate entries for key \[([^\]]+)\]`), (*scene).duplicateListKey},
	{regexp.MustCompile(`(\.\S+): field not declared in schema|unknown field "([^"]+)"`), (*scene).unknownField},
	{regexp.MustCompile(`Apply failed with \d+ conflicts?: (conflicts? with "([^"]+)".*)`), (*scene).conflict},
	{
		regexp.MustCompile(
			`(?i)is immutable|updates to statefulset spec|may not change once set|cannot change roleRef|pod updates may not change|can not be less than|updates to \w+ are forbidden`,
		),
		(*scene).immutable,
	},
	{
		regexp.MustCompile(
			`(\.\S+): expected (string|numeric|boolean|map|list)|cannot unmarshal \w+ into Go|must be of type \w+|unrecognized type|contains non-string value|expected \w+, got`,
		),
		(*scene).wrongType,
	},
	{
		regexp.MustCompile(`cannot be imported into the current release|cannot reuse a name`),
		plainly(finding.AlreadyExists),
	},
	{podSecurity, plainly(finding.PodSecurity)},
	{overQuota, plainly(finding.QuotaExceeded)},
	{regexp.MustCompile(``), (*scene).otherRefusal},
}

func (s *scene) refusals() {
	// Argo CD applies side by side, and lists its results as they come.
	inOrder := func(a, b delivery.Refusal) int { return s.Position(a.Object.Key()) - s.Position(b.Object.Key()) }
	for _, refusal := range slices.SortedStableFunc(slices.Values(s.Refusals), inOrder) {
		refusal.Message = gist(refusal.Message)
		for _, rule := range refusalRules {
			if match := rule.pattern.FindStringSubmatch(refusal.Message); match != nil {
				from := len(s.findings)
				rule.report(s, refusal, match)
				for i := from; refusal.Passing && i < len(s.findings); i++ {
					s.findings[i].Severity = finding.Watch
				}
				break
			}
		}
	}
}

var wrapping = regexp.MustCompile(
	`^.*error when (patching|creating) "[^"]*": |^(server-side apply failed for|conflict occurred while applying) object \S+ \S+ Kind=\w+: |failed to create typed patch object \([^)]*\): | Please review the fields above.*`,
)

// gist strips what installers put around the API server's words, among it kubectl's copy of the patch.
func gist(message string) string {
	return wrapping.ReplaceAllString(strings.Join(strings.Fields(message), " "), "")
}

func plainly(rule *finding.Rule) func(*scene, delivery.Refusal, []string) {
	return func(s *scene, r delivery.Refusal, _ []string) {
		s.report(
			rule,
			r.Object.String(),
			r.Object,
			s.fieldIn(r),
			fmt.Sprintf("%s is refused: %s", r.Object, sentence(r.Message)),
			rule.Remedy,
		)
	}
}

func (s *scene) notOurs(r delivery.Refusal, match []string) {
	s.report(
		finding.AlreadyExists,
		r.Object.String(),
		r.Object,
		nil,
		fmt.Sprintf("%s was not delivered: %s, and %s.", r.Object, match[1], delivery.NotOurs),
		"Rehearse under another release name or namespace, or on a cluster without it.",
	)
}

func (s *scene) missingNamespace(r delivery.Refusal, match []string) {
	name := match[1]
	if item, rendered := s.Item(object.Core("Namespace", "", name)); rendered {
		if !s.Refused(item.Key()) {
			s.report(
				finding.HookOrder,
				item.Key().String(),
				r.Object,
				object.Fields("metadata", "namespace"),
				fmt.Sprintf(
					"%s is refused: %s creates it before its namespace %s.",
					r.Object,
					installer(s.Leg),
					name,
				),
				finding.HookOrder.Remedy,
			)
		}
		return
	}

	f := s.report(
		finding.MissingNamespace,
		name,
		r.Object,
		object.Fields("metadata", "namespace"),
		fmt.Sprintf(
			"%s is refused: the namespace %s does not exist, and the chart does not create it.",
			r.Object,
			name,
		),
		fmt.Sprintf(
			"Create the namespace first, install with -n %s, or render the object into .Release.Namespace.",
			name,
		),
	)
	f.Lacks = &facts.Facts{Namespaces: []string{name}}
	f.Needs = object.Core("Namespace", "", name)
}

func (s *scene) missingKind(r delivery.Refusal, _ []string) {
	key := r.Object.Key()
	path := object.Fields("apiVersion")
	kind := r.Object.APIVersion + " " + key.Kind
	if i := slices.IndexFunc(s.Items, func(item delivery.Item) bool {
		return item.Key().IsCRD() && manifest.DefinedKind(item.Object) == key.GroupKind()
	}); i >= 0 && slices.Contains(manifest.APIVersionsOf(s.Items[i].Object), r.Object.APIVersion) {
		crd := s.Items[i]
		if s.Refused(crd.Key()) || (crd.FromCRDs() && crd.Role == delivery.Ignored) {
			return // that is the cause
		}

		why := fmt.Sprintf("%s delivers it before its CRD %s", installer(s.Leg), crd.Key().Name)
		if s.Leg == delivery.Helm && crd.Role == delivery.Ordinary {
			why = fmt.Sprintf(
				"its CRD %s is among the templates, and Helm resolves every kind before it creates anything",
				crd.Key().Name,
			)
		}

		s.report(
			finding.CRDOrder,
			kind,
			r.Object,
			object.Fields("kind"),
			fmt.Sprintf("%s is refused: %s.", r.Object, why),
			finding.CRDOrder.Remedy,
		)
		return
	}

	f := s.report(
		finding.MissingKind,
		kind,
		r.Object,
		path,
		fmt.Sprintf("%s is refused: the cluster does not serve %s.", r.Object, kind),
		"Install its CRD first, and give that in the facts' crds, manifests or charts.",
	)
	if served, ok := s.now.Kinds[key.GroupKind()]; ok {
		f.Fix = fmt.Sprintf("Render it as %s.", key.GroupKind().WithVersion(served.Versions[0]).GroupVersion())
	} else if f.Needs = kindKey(key.GroupKind()); strings.Contains(key.Group, ".") && !s.isBuiltin(key.Group) {
		crd := facts.CRD{
			Group:    key.Group,
			Kind:     key.Kind,
			Versions: []string{strings.TrimPrefix(r.Object.APIVersion, key.Group+"/")},
		}
		if strings.HasPrefix(key.Kind, "Cluster") {
			crd.Scope = "Cluster"
		}
		f.Lacks = &facts.Facts{CRDs: []facts.CRD{crd}}
	}

	onCluster := s.Conditions
	onCluster.APIVersions = s.Baseline.Kinds.APIVersions()
	if s.Leg == delivery.Apply || s.Leg == delivery.OCI {
		factors := s.lab.Differs(s.Conditions, onCluster, key, path)
		f.Message += because(factors)
		if flags := apiVersionFlags(factors); len(flags) > 0 {
			f.Fix = "Tell the render what the cluster serves. " + f.Fix
			f.Paste = &finding.Paste{Flags: flags}
		}
	}
}

func (s *scene) isBuiltin(group string) bool {
	for kind, info := range s.now.Kinds {
		if kind.Group == group && !info.Custom {
			return true
		}
	}
	return false
}

// accountComesLate explains a bare pod, which unlike a workload's is not tried again.
func (s *scene) accountComesLate(r delivery.Refusal, match []string) {
	need := workload.Need{
		Object: object.Core("ServiceAccount", r.Object.Namespace, match[1]),
		Path:   object.Fields("spec", "serviceAccountName"),
	}
	account, rendered := s.Item(need.Object)
	if rendered && account.InList {
		s.report(
			finding.ListOrder,
			need.Object.String(),
			r.Object,
			need.Path,
			fmt.Sprintf(
				"%s is refused: its %s is inside a kind: List, which Helm sorts after all kinds that it knows.",
				r.Object,
				need.Object,
			),
			finding.ListOrder.Remedy,
		)
		return
	}

	s.stalled = true
	s.absent(r.Object, need)
	s.stalled = false
}

func (s *scene) recordTooLarge(r delivery.Refusal, _ []string) {
	s.report(
		finding.RecordTooLarge,
		"",
		r.Object,
		nil,
		fmt.Sprintf(
			"Helm cannot record the release: the chart and its render, compressed, exceed the 1 MiB that %s may hold.",
			r.Object,
		),
		finding.RecordTooLarge.Remedy,
	)
}

func (s *scene) annotationTooLarge(r delivery.Refusal, match []string) {
	if s.Leg != delivery.ArgoCD {
		s.otherRefusal(r, match)
		return
	}
	s.report(finding.AnnotationTooLarge, "", r.Object, nil,
		fmt.Sprintf("%s is too large for client-side apply, Argo CD's default, which copies it into the last-applied-configuration annotation (at most 262144 bytes).", r.Object),
		"Sync with ServerSideApply=true.").Paste = &finding.Paste{Flags: []string{"--sync-option", "ServerSideApply=true"}}
}

func (s *scene) duplicateListKey(r delivery.Refusal, match []string) {
	s.report(
		finding.DuplicateListKey,
		r.Object.String(),
		r.Object,
		s.resolve(r.Object, match[1]),
		fmt.Sprintf(
			"%s lists %s twice in %s, which server-side apply refuses.",
			r.Object,
			match[2],
			strings.TrimPrefix(match[1], "."),
		),
		finding.DuplicateListKey.Remedy,
	)
}

func (s *scene) unknownField(r delivery.Refusal, match []string) {
	var fields []string
	for _, each := range regexp.MustCompile(`\.(\S+): field not declared in schema|unknown field "([^"]+)"`).FindAllStringSubmatch(r.Message, -1) {
		fields = append(fields, each[1]+each[2])
	}
	s.report(finding.UnknownField, r.Object.String(), r.Object, s.resolve(r.Object, match[1]+match[2]),
		fmt.Sprintf("%s sets %s, which its schema does not have.", r.Object, list(fields)), finding.UnknownField.Remedy)
}

func (s *scene) wrongType(r delivery.Refusal, match []string) {
	path := s.fieldIn(r)
	if match[1] != "" {
		path = s.resolve(r.Object, match[1])
	}

	message := fmt.Sprintf("%s has a value of the wrong type: %s", r.Object, sentence(r.Message))
	if item, ok := s.Item(r.Object.Key()); ok && len(path) > 0 {
		if written := spelling(item.Text, path); written != "" && match[2] != "" && !r.Object.Key().IsSecret() {
			message = fmt.Sprintf(
				"%s is refused: %s takes a %s value, and YAML reads %s as %s.",
				r.Object,
				path,
				match[2],
				written,
				typeName(path.Get(item.Object.Object)),
			)
		}
	}

	s.report(finding.WrongType, r.Object.String(), r.Object, path, message, finding.WrongType.Remedy)
}

func typeName(value any) string {
	switch value.(type) {
	case bool:
		return fmt.Sprintf("the boolean %v", value)
	case string:
		return "text"
	case int64, float64:
		return "a number"
	}
	return "a structure"
}

// otherRefusal passes the API server's words on, unless a fault in the text explains them.
func (s *scene) otherRefusal(r delivery.Refusal, match []string) {
	if item, ok := s.Item(r.Object.Key()); ok {
		from := len(s.findings)
		s.textOf(item)
		s.checkedText = ""
		for i := from; i < len(s.findings); i++ {
			if f := &s.findings[i]; f.Severity != finding.Note && f.Rule != finding.DuplicateObject.ID &&
				blames(r.Message, f) {
				f.Severity = finding.Blocked
				f.Message = f.Message + " The API server refuses it: " + sentence(r.Message)
				return
			}
		}
	}

	plainly(finding.Refused)(s, r, match)
}

func blames(message string, f *finding.Finding) bool {
	for _, word := range []string{f.Path.Last(), f.Text} {
		quoted := strconv.Quote(word)
		if word != "" &&
			(strings.Contains(message, strings.TrimSpace(word)) || strings.Contains(message, quoted[1:len(quoted)-1])) {
			return true
		}
	}
	return false
}
