package rules_test

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

func TestSpellingChangedInAKey(t *testing.T) {
	ruletest.Fires(t, rules.SpellingChanged, textCheck(t, `NO: Norway`),
		"ConfigMap shop/settings has the unquoted key NO in data")

	ruletest.Quiet(t, rules.SpellingChanged, textCheck(t, `"NO": Norway`))
}

func TestSpellingChangedInAValue(t *testing.T) {
	respelt := func(render string, path object.Path) []finding.Finding {
		record := ruletest.Delivery{Render: render}.Record(t)
		respelling := manifest.Respelling{
			Value: "app.version", Written: "1.10", Read: "1.1", Manifest: record.Items[0].Manifest, Path: path,
		}
		return []finding.Finding{rules.Respelt(respelling, record)}
	}

	inSettings := respelt(daySettings(`version: "1.1"`), object.Fields("data", "version"))
	ruletest.Fires(t, rules.SpellingChanged, inSettings,
		"ConfigMap shop/settings gets 1.1 in data.version, but the values say 1.10")

	inSecret := respelt(daySecret("1.1"), object.Fields("data", "password"))
	f := ruletest.Fires(t, rules.SpellingChanged, inSecret, "Secret shop/login gets another text in data.password")
	if strings.Contains(f.Message, "1.1") {
		t.Errorf("the message shows a Secret's value: %s", f.Message)
	}
}

func TestDuplicateYAMLKey(t *testing.T) {
	f := ruletest.Fires(t, rules.DuplicateYAMLKey, textCheck(t, "mode: fast, mode: safe"),
		"ConfigMap shop/settings gives the key mode twice in data", `"safe", not "fast"`)
	ruletest.Weighs(t, f, finding.Watch)

	f = ruletest.Fires(t, rules.DuplicateYAMLKey, textCheck(t, "mode: fast, mode: fast"), "Nothing is lost")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Quiet(t, rules.DuplicateYAMLKey, textCheck(t, "mode: fast, fallback: safe"))
}

func TestDuplicateYAMLKeyThatIsRefused(t *testing.T) {
	refused := ruletest.Delivery{
		Render: strings.Replace(daySettings(""), "name: settings", "name: settings, name: Settings", 1),
		Refused: map[string]string{"Settings": `ConfigMap "Settings" is invalid: metadata.name: ` +
			`Invalid value: "Settings": a lowercase RFC 1123 subdomain must consist of lower case`},
	}

	f := ruletest.Fires(t, rules.DuplicateYAMLKey, refused.Check(t), "name twice", "The API server refuses it")
	ruletest.Weighs(t, f, finding.Blocked)
}

func TestDuplicateYAMLKeyOfJoinedObjects(t *testing.T) {
	apart := daySettings("mode: fast") + daySecret("hunter2")
	joined := ruletest.Delivery{Render: strings.ReplaceAll(apart, "---", "")}.Check(t)

	f := ruletest.Fires(t, rules.DuplicateYAMLKey, joined, "settings and Secret shop/login are one YAML document")
	ruletest.Weighs(t, f, finding.Blocked)
	dayOnly(t, joined, rules.DuplicateYAMLKey)

	ruletest.Quiet(t, rules.DuplicateYAMLKey, ruletest.Delivery{Render: apart}.Check(t))
}
