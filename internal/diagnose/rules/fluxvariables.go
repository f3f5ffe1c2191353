package rules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// What a Kustomization's postBuild does to its objects. These rules read the objects before the substitution.

var UnsetVariable = define(Rule{
	ID:       "unset-variable",
	Severity: finding.Blocked,
	Topic:    ofFlux,
	Meaning: "An object uses `${NAME}`, and its Kustomization's `postBuild` does not set it. Flux then applies nothing; " +
		"before kustomize-controller 1.9 it put in an empty text. It is `watch` if the Kustomization substitutes " +
		"nothing although another sets that variable, so that `${NAME}` reaches the cluster as it stands.",
	Remedy: "Set it under `postBuild`, or give it a default, as in `${NAME:=value}`.",
})

var EatenVariable = define(Rule{
	ID:       "eaten-variable",
	Severity: finding.Blocked,
	Topic:    ofFlux,
	Meaning: "A script's own `${NAME}` is taken for a variable of Flux's, which fails for it. It is `watch` if it has " +
		"a default: Flux then puts that in, and the script never sees the real value.",
	Remedy: "Write `$${NAME}`, or annotate the object with `kustomize.toolkit.fluxcd.io/substitute: disabled`.",
})

// use is a variable in a text.
type use struct {
	name string
	// hasDefault is true if it may be unset.
	hasDefault bool

	in   *object.Object
	path object.Path
	text string
}

// isSubstituted reports whether postBuild touches an object.
func isSubstituted(o *object.Object) bool {
	const mark = toolkit.KustomizeGroup + "/substitute"
	return o.GetLabels()[mark] != "disabled" && o.GetAnnotations()[mark] != "disabled"
}

// usesIn lists the variables in an object. A text that does not parse gives a use without a name.
func usesIn(o *object.Object) (all []use) {
	if !isSubstituted(o) {
		return nil
	}

	object.Walk(o.Object, func(path object.Path, value any) bool {
		text, _ := value.(string)
		for _, each := range []string{path.Last(), text} {
			for _, u := range usesInText(each) {
				all = append(all, use{name: u.name, hasDefault: u.hasDefault, in: o, path: path, text: each})
			}
		}
		return true
	})
	return all
}

func usesInText(text string) (all []use) {
	if !strings.Contains(text, "${") {
		return nil
	}

	names := map[string]bool{}
	_, err := envsubst.Eval(text, func(name string) (string, bool) {
		names[name] = true
		return "", true
	})
	if err != nil {
		return []use{{}}
	}

	for _, name := range slices.Sorted(maps.Keys(names)) {
		_, err := envsubst.Eval(text, func(other string) (string, bool) { return "", other != name })
		all = append(all, use{name: name, hasDefault: err == nil})
	}
	return all
}

// VariablesIn names the variables that some objects cannot do without.
func VariablesIn(objects []*object.Object) (names []string) {
	for _, o := range objects {
		for _, u := range usesIn(o) {
			if u.name != "" && !u.hasDefault && !u.isOfShell() {
				names = append(names, u.name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

var givenByShell = regexp.MustCompile(`^(\d+|HOME|HOSTNAME|PATH|PWD|RANDOM|USER|UID|TMPDIR|KUBERNETES_\w+)$`)

// isOfShell reports whether a variable is one that the script itself, its shell or its container sets.
func (u use) isOfShell() bool {
	name := regexp.QuoteMeta(u.name)
	setsIt := regexp.MustCompile(`(?m)(^|[\s;(])(` + name + `=[^$"]|` + name + `="?\$[^{]|` + name + `="[^$]|` +
		`(for|read|read -r) ` + name + `\b)`)
	if givenByShell.MatchString(u.name) || setsIt.MatchString(u.text) {
		return true
	}

	// The text is then an item of the container's command or args.
	if len(u.path) < 2 || !slices.Contains([]string{"command", "args"}, u.path[len(u.path)-2].Field) {
		return false
	}

	env, _ := u.path[:len(u.path)-2].Field("env").Get(u.in.Object).([]any)
	return slices.ContainsFunc(env, func(entry any) bool { return object.Fields("name").Get(entry) == u.name })
}

func (u use) finding(by object.Key) Finding {
	return Finding{Cause: by.String() + u.name, Object: new(object.RefOf(u.in)), Path: u.path, Text: "${" + u.name}
}

// Variables finds those that a Kustomization does not set. set has the others.
func Variables(by object.Key, objects []*object.Object, set map[string]bool) (found []Finding) {
	for _, o := range objects {
		for _, u := range usesIn(o) {
			switch {
			case set[u.name]:
			case u.name == "" || u.isOfShell():
				found = append(found, EatenVariable.Complete(eaten(by, u)))
			case !u.hasDefault:
				found = append(found, UnsetVariable.Complete(unset(by, u, set)))
			}
		}
	}
	return found
}

const disableIt = "annotate the object with kustomize.toolkit.fluxcd.io/substitute: disabled."

func eaten(by object.Key, u use) Finding {
	f := u.finding(by)
	f.Cause += f.Object.String()
	f.Fix = fmt.Sprintf("Write $${%s}, or %s", u.name, disableIt)

	switch {
	case u.name == "":
		f.Message = fmt.Sprintf("%s is never applied: %s has a ${ in %s that Flux's substitution cannot read.",
			by, f.Object, u.path)
		f.Fix = "Write $${, or " + disableIt
	case u.hasDefault:
		f.Severity = finding.Watch
		f.Message = fmt.Sprintf("%s replaces the shell's ${%s} in %s by its default, "+
			"so the script never sees its value.", by, u.name, f.Object)
	default:
		f.Message = fmt.Sprintf("%s is never applied: it takes the shell's ${%s} in %s for a variable of its own.",
			by, u.name, f.Object)
	}
	return f
}

func unset(by object.Key, u use, set map[string]bool) Finding {
	f := u.finding(by)
	f.Message = fmt.Sprintf("%s is never applied: %s uses ${%s}, "+
		"which its postBuild does not set.", by, f.Object, u.name)
	f.Fix = fmt.Sprintf("Set it, or give it a default as in ${%s:=value}. "+
		"If it is not meant for Flux, write $${%[1]s}.", u.name)

	if nearest, isNear := userfile.Nearest(u.name, slices.Sorted(maps.Keys(set))); isNear {
		f.Fix = fmt.Sprintf("Did you mean ${%s}? %s", nearest, f.Fix)
	}
	return f
}

// Unsubstituted finds the variables that a Kustomization without any leaves as they stand. elsewhere names, for each
// variable, another Kustomization that sets it.
func Unsubstituted(by object.Key, manifests []manifest.Manifest, elsewhere map[string]string) (found []Finding) {
	for _, m := range manifests {
		if len(elsewhere) == 0 || toolkit.IsKustomization(m.Key()) {
			continue // its patches are substituted in their turn
		}

		for _, u := range usesIn(m.Object) {
			if elsewhere[u.name] == "" || u.isOfShell() {
				continue
			}

			f := u.finding(by)
			f.Severity = finding.Watch
			f.Message = fmt.Sprintf("%s keeps ${%s} as it stands, because %s has no variables. %s sets it.",
				f.Object, u.name, by, elsewhere[u.name])
			f.Fix = "Give this Kustomization a postBuild too: it inherits none. If the text is meant so, " + disableIt
			found = append(found, UnsetVariable.Complete(f))
		}
	}
	return found
}
