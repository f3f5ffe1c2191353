package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// walkChange saves a change, and walks it against the last commit.
func walkChange(t *testing.T, dir string, change files) walked {
	t.Helper()
	save(t, dir, change)
	return cached(t, dir, "walk", "apps", "--changed-since", "HEAD", "-o", "json").walked()
}

func TestChangedSince(t *testing.T) {
	t.Parallel()
	twoVersions := strings.Replace(crd("example.com", "Widget"), "versions: [",
		"versions: [{name: v1beta1, served: true, storage: false, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true} } }, ",
		1)
	start := func() string {
		return repositoryOf(t, files{
			"apps/all.yaml": join(
				application("operator", 0),
				application("user", 1),
				application("sick", 1),
				application("apart", 1),
			),
			"operator/crd.yaml": twoVersions,
			"user/w.yaml":       strings.Replace(widget("w"), "/v1", "/v1beta1", 1),
			"sick/all.yaml":     deployment("web", mountsSecret("absent")...),
			"apart/c.yaml":      configMap("c", "a: b"),
		})
	}

	dropped := walkChange(t, start(), files{"operator/crd.yaml": crd("example.com", "Widget")})
	dropped.exits(1, "v1beta1")
	if len(dropped.spec.Applications) != 2 {
		t.Errorf("want the operator and its user, got %+v", dropped.spec.Applications)
	}

	dir := start()
	walkChange(t, dir, files{"README.md": "harmless"}).rows().exits(0)
	walkChange(t, dir, files{"sick/more.yaml": configMap("more", "a: b")}).
		exits(0, "HEAD has it too", string(rules.MissingSecret.ID))
	walkChange(t, dir, files{"sick/more.yaml": deployment("more", mountsSecret("absent")...)}).
		exits(1, "Deployment sick/more")
}

func TestLong_ChangesThatRunningPodsHide(t *testing.T) {
	t.Parallel()
	space := func(labels string) string { return document("v1", "Namespace", "team, labels: {"+labels+"}") }
	token := secret("token, namespace: team", "k: v")
	for name, test := range map[string]struct {
		change files
		want   *rules.Rule
	}{
		"a key goes": {
			files{"giver/all.yaml": join(space(""), secret("token, namespace: team", "other: v"))},
			rules.MissingKey,
		},
		"a stricter level": {
			files{"giver/all.yaml": join(space("pod-security.kubernetes.io/enforce: restricted"), token)},
			rules.PodSecurity,
		},
		"a quota comes": {
			files{
				"giver/quota.yaml": document("v1", "ResourceQuota", "none, namespace: team",
					"spec: {hard: {pods: '0'} }"),
			},
			rules.QuotaExceeded,
		},
		"a second owner": {
			files{"apps/new.yaml": application("new", 2), "new/all.yaml": secret("token, namespace: team", "k: other")},
			rules.SharedObject,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := repositoryOf(t, files{
				"apps/all.yaml":  join(application("giver", 0), application("user", 1)),
				"giver/all.yaml": join(space(""), token),
				"user/all.yaml":  deployment("web, namespace: team", readsKey("token", "k")),
			})
			walkChange(t, dir, test.change).is(finding.ResultBlocked, test.want)
		})
	}
}

func TestLong_ASourceThatIsEmptied(t *testing.T) {
	t.Parallel()
	emptied := func(edits ...string) walked {
		dir := repositoryOf(t, files{
			"apps/all.yaml": application("web", 0, edits...),
			"web/README.md": "about",
			"web/all.yaml":  configMap("web", "a: b"),
		})
		return walkChange(t, dir, files{"web/all.yaml": ""})
	}
	emptied().is(finding.ResultBlocked, rules.RendersNothing).finding(rules.RendersNothing, "does not prune")
	emptied("prune: true", "prune: true, allowEmpty: true").is(finding.Pass).
		finding(rules.RendersNothing, "renders no object")
}

func TestLong_AnObjectThatMovesIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	moving := configMap("moving, namespace: default", "a: b")
	dir := repositoryOf(t, files{"apps/all.yaml": join(application("from", 0), application("to", 1)),
		"from/all.yaml": join(configMap("stays", ""), moving), "to/all.yaml": configMap("stays", "")})
	w := walkChange(t, dir, files{"from/all.yaml": configMap("stays", ""), "to/more.yaml": moving})
	w.is(finding.Pass)
	if slices.ContainsFunc(w.Findings, func(f finding.Finding) bool { return f.Rule == rules.LeftBehind.ID }) {
		t.Error(w.describe())
	}
}
