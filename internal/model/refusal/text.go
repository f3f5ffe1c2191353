package refusal

import (
	"regexp"
	"strings"
)

// Argo CD and events hand a refusal over as text alone, and the API server gives many no reason but in words. Each
// installer words a refusal in its own way, but passes the API server's words on.

// wording recognizes one reason. The pattern's groups "name", "field" and "detail" fill those of the refusal.
type wording struct {
	reason  Reason
	pattern *regexp.Regexp
}

func worded(reason Reason, patterns ...string) wording {
	return wording{reason, regexp.MustCompile(strings.Join(patterns, "|"))}
}

var byProject = worded(ProjectForbids, `not permitted in project`, `allowed destinations in project`,
	`referencing project \S+ which does not exist`, `not permitted to use project`)

// wordings are tried in order.
var wordings = []wording{
	worded(NotOurs, NotOursWords+`: (?P<detail>[^.]*(\.\w[^.]*)*)`),
	byProject,
	worded(MissingNamespace, `namespaces "(?P<name>[^"]+)" not found`),
	worded(WebhookDown, `failed calling webhook "(?P<name>[^"]+)"`), // it may quote the words of a missing kind
	worded(MissingKind, `no matches for kind`, `failed to discover server resources`,
		`Kubernetes API could not find`, `could not find the requested resource`, `"" not found`),
	worded(MissingAccount, `serviceaccount "(?P<name>[^"]+)" not found`),
	worded(ReleaseTooLarge, `sh\.helm\.release\.v1`),
	worded(AnnotationsTooLarge, `metadata\.annotations: Too long`),
	worded(DuplicateKey, `(?P<field>\.\S+): duplicate entries for key \[(?P<name>[^\]]+)\]`),
	worded(UnknownField, `(?P<field>\.\S+): field not declared in schema`, `unknown field "(?P<field>[^"]+)"`),
	worded(Conflict, `Apply failed with \d+ conflicts?: (?P<detail>conflicts? with "(?P<name>[^"]+)".*)`),
	worded(Immutable, `(?i)is immutable`, `updates to statefulset spec`, `may not change once set`,
		`cannot change roleRef`, `pod updates may not change`, `can not be less than`, `updates to \w+ are forbidden`),
	worded(
		WrongType,
		`(?P<field>\.\S+): expected (?P<name>string|numeric|boolean|map|list)`,
		`cannot unmarshal \w+ into Go struct field \w*(?P<field>\S+) of type (?P<name>[\w.\[\]]*[\w\]])`,
		`cannot unmarshal \w+ into Go`,
		`must be of type (?P<name>\w+)`,
		`unrecognized type`,
		`contains non-string value`,
		`expected \w+, got`,
	),
	worded(Exists, `cannot be imported into the current release`, `cannot reuse a name`),
	worded(MissingPriority, `no PriorityClass with name (?P<name>\S+) was found`),
	worded(MissingRuntime, `RuntimeClass "(?P<name>[^"]+)" not found`),
	worded(QuotaUnknown, `status unknown for quota`),
	worded(PodSecurity, `violates PodSecurity`),
	worded(OverQuota, `(exceeded|failed) quota: `, `(maximum|minimum) \S+ usage per `, `limit to request ratio`),
}

var (
	// wrapping matches what installers put around the API server's words, among it kubectl's copy of the patch.
	wrapping = regexp.MustCompile(`^.*error when (patching|creating) "[^"]*": ` +
		`|^(server-side apply failed for|conflict occurred while applying) object \S+ \S+ Kind=\w+: ` +
		`|failed to create typed patch object \([^)]*\): | Please review the fields above.*`)

	invalidField  = regexp.MustCompile(`is invalid: \[?([\w.\[\]/-]+): `)
	conflictField = regexp.MustCompile(`[:-] (\.\S+)`)
	unknownFields = regexp.MustCompile(`\.(\S+): field not declared in schema|unknown field "([^"]+)"`)
)

// FromText reads a refusal that another program has turned into text.
func FromText(whole string) Refusal {
	oneLine := strings.Join(strings.Fields(whole), " ")
	r := Refusal{Whole: whole, Message: wrapping.ReplaceAllString(oneLine, "")}
	r.Field = firstGroup(invalidField, r.Message)

	for _, w := range wordings {
		if match := w.pattern.FindStringSubmatch(r.Message); match != nil {
			r.takeMatch(w, match)
			break
		}
	}

	switch r.Reason {
	case Conflict:
		r.Field = firstGroup(conflictField, r.Detail)
	case UnknownField:
		for _, match := range unknownFields.FindAllStringSubmatch(r.Message, -1) {
			r.Fields = append(r.Fields, match[1]+match[2])
		}
	}
	return r
}

func (r *Refusal) takeMatch(w wording, match []string) {
	r.Reason = w.reason

	fields := map[string]*string{"name": &r.Name, "field": &r.Field, "detail": &r.Detail}
	for i, group := range w.pattern.SubexpNames() {
		if group != "" && match[i] != "" {
			*fields[group] = match[i]
		}
	}
}

func firstGroup(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

var mayPass = regexp.MustCompile(`failed calling webhook|could not find|failed to discover|no matches for kind` +
	`|serviceaccount "[^"]+" not found|has been modified|" already exists`)

// MayPass reports whether a retry can get past it: once pods have started or discovery has caught up, or because
// another writer was only quicker.
func (r Refusal) MayPass() bool { return mayPass.MatchString(r.Whole) }

// LacksSomething reports whether it says that anything was not found.
func (r Refusal) LacksSomething() bool { return strings.Contains(r.Whole, "not found") }

// lacksPrerequisite matches the API server's own words, and no webhook's that quote them.
var lacksPrerequisite = regexp.MustCompile(`^(namespaces "[^"]+" not found|no matches for kind .*` +
	`|pods "[^"]+" is forbidden: (error looking up service account .* not found` +
	`|no PriorityClass with name \S+ was found|pod rejected: RuntimeClass "[^"]+" not found))$`)

// LacksPrerequisite reports whether the API server misses a namespace, a kind, an account or a class.
func (r Refusal) LacksPrerequisite() bool { return lacksPrerequisite.MatchString(r.Whole) }

// Named is an object as a message names it. Kind may be a resource's name, and in any case.
type Named struct{ Kind, Namespace, Name string }

var namesMissing = regexp.MustCompile(`(?i)([a-z]+)[a-z0-9.]* \\?"?(?:[\w.-]+/)?([\w.:-]+)\\?"? (?:was )?not found`)

// Missing lists the objects that a webhook or a policy has looked for in vain.
func (r Refusal) Missing() (all []Named) {
	for _, match := range namesMissing.FindAllStringSubmatch(r.Whole, -1) {
		all = append(all, Named{Kind: match[1], Name: match[2]})
	}
	return all
}

var notAdopted = regexp.MustCompile(
	`(\w+) "([^"]+)" in namespace "([^"]*)" exists and cannot be imported into the current release`)

// OfAdoption reads Helm's error about an object that exists and is not marked as the release's.
func OfAdoption(err error) (Named, Refusal, bool) {
	if err == nil {
		return Named{}, Refusal{}, false
	}

	match := notAdopted.FindStringSubmatch(err.Error())
	if match == nil {
		return Named{}, Refusal{}, false
	}
	return Named{Kind: match[1], Name: match[2], Namespace: match[3]}, FromText(match[0]), true
}

var refusedInDiff = regexp.MustCompile(`(?s)dryrun mode for resource (\w+)/(\S+): (.*)`)

// OfDiff reads a refusal that Argo CD's server-side diff has met. Argo CD then does not even try to sync.
func OfDiff(condition string) (Named, Refusal, bool) {
	match := refusedInDiff.FindStringSubmatch(condition)
	if match == nil {
		return Named{}, Refusal{}, false
	}
	return Named{Kind: match[1], Name: match[2]}, FromText(match[3]), true
}

// OfCondition reads why Argo CD will not sync a whole Application.
func OfCondition(condition string) Reason {
	switch {
	case strings.Contains(condition, "auto-sync will wipe out all resources"):
		return PrunesAll
	case byProject.pattern.MatchString(condition):
		return ProjectForbids
	case strings.Contains(condition, "failed to generate manifest"):
		return RenderFails
	}
	return Other
}

// OfEvent reads a controller's FailedCreate event. It takes only the refusals that never mend themselves, as an
// event may be out of date: of a StatefulSet's claims, and of the name or the labels that a controller gives its pods.
func OfEvent(message string) (Refusal, bool) {
	isInvalid := strings.Contains(message, " is invalid: ")
	claimOverQuota := strings.Contains(message, "persistentvolumeclaims") && strings.Contains(message, "quota:")
	return FromText(message), isInvalid || claimOverQuota
}

// IsOfReleaseName reports whether Helm has refused the release's name, which it checks before it renders.
func (r Refusal) IsOfReleaseName() bool {
	return strings.Contains(r.Whole, "release name check failed")
}

var deniedToAccount = regexp.MustCompile(`is forbidden: [uU]ser "(system:serviceaccount:[^"]*)`)

// DeniedAccount is the ServiceAccount that IsOfPermissions is about, as a user's name.
func (r Refusal) DeniedAccount() string {
	if match := deniedToAccount.FindStringSubmatch(r.Whole); match != nil {
		return match[1]
	}
	return ""
}

// IsOfPermissions reports whether the ServiceAccount as which an installer acts may not do something.
func (r Refusal) IsOfPermissions() bool { return r.DeniedAccount() != "" }

// IsNotOurs reports whether a message holds a no from the proxy in front of a real cluster.
func IsNotOurs(message string) bool { return strings.Contains(message, NotOursWords) }

var inPostRender = regexp.MustCompile(`(?s)error while running post render on \w+: (?:map\S+ \S+: )?(.*)`)

// OfPostRender reads why Helm's post-renderer has failed.
func OfPostRender(message string) (why string, is bool) {
	why = firstGroup(inPostRender, message)
	return why, why != ""
}

// OfFlux reads why a Kustomization is not ready, as far as its condition's reason does not say.
func OfFlux(message string) Reason {
	switch {
	case strings.Contains(message, "variable not set"):
		return UnsetVariable
	case strings.Contains(message, "is SOPS encrypted"):
		return Encrypted
	}
	return FromText(message).Reason
}
