package apps

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// GapKind says why something is not among a tree's Applications.
type GapKind int

// The kinds of gap.
const (
	// Invalid is what Argo CD would refuse too.
	Invalid GapKind = iota
	// Unbuilt is a root that Kustomize or Helm fails on. It may only lack what its user gives it.
	Unbuilt
	// Unjudged is what may be sound, and cannot be told here.
	Unjudged
)

// Anywhere, among a gap's Reads, stands for files that cannot be named.
const Anywhere = "*"

// Gap is something that would give Applications, and that is left out.
type Gap struct {
	Kind GapKind
	// Object is the Application or the ApplicationSet, if the gap is one. File is what defines it.
	Object object.Key
	File   string
	// Path is the whole path of the file, if the gap is in a root's.
	Path string
	// Message says what is left out and why. Fix may be empty, if the message holds the remedy.
	Message, Fix string
	// Parent is the Application that delivers it, if one does.
	Parent *Node
	// Root is set if the gap is a whole kustomization or chart.
	Root *Root
	// Definition changes when its object does.
	Definition any
	// Reads are patterns for the repository's files that what is left out would read.
	Reads []string
}

// Name is the name of the gap's object, or else of its file.
func (g Gap) Name() string { return cmp.Or(g.Object.Name, g.File) }

// ID is the same for one gap at two revisions.
func (g Gap) ID() string {
	if g.Object.Name == "" {
		return g.File
	}
	return g.Object.String()
}

// InvalidFile is the gap of a file that cannot be taken. The error names the file, the cause and the remedy.
func InvalidFile(file string, err error) Gap {
	message := err.Error()
	if !strings.HasSuffix(message, "?") {
		message = strings.TrimSuffix(message, ".") + "."
	}
	return Gap{Kind: Invalid, File: file, Message: message}
}

// Matches reports whether a file of the repository fits one of a gap's Reads.
func Matches(pattern, file string) bool {
	matcher, err := pathspec(pattern)
	return err != nil || matcher.MatchString(file)
}

var parameter = regexp.MustCompile(`(\{\{.*?\}\}|\*)+`)

// ReadsOf lists patterns for the folders and the values files that a spec names. A parameter may stand for anything.
func ReadsOf(spec v1alpha1.ApplicationSpec) (patterns []string) {
	add := func(name string) {
		name = strings.TrimPrefix(path.Clean("/"+parameter.ReplaceAllString(name, Anywhere)), "/")
		if strings.Trim(name, "*/") == "" {
			name = Anywhere
		}
		patterns = append(patterns, name)
	}

	for _, source := range spec.GetSources() {
		if source.Chart == "" && source.Path != "" {
			add(source.Path)
		}
		if source.Helm == nil {
			continue
		}

		for _, file := range source.Helm.ValueFiles {
			first, rest, _ := strings.Cut(file, "/")
			if first == "" || strings.HasPrefix(first, "$") {
				add(rest)
			} else if source.Chart == "" {
				add(path.Join(source.Path, file))
			}
		}
	}
	return patterns
}

// readsOfUndecoded is ReadsOf for an Application or an ApplicationSet with a faulty field, which may be any.
func readsOfUndecoded(o *object.Object) []string {
	patterns := []string{Anywhere}
	object.Walk(o.Object, func(at object.Path, value any) bool {
		if _, isMap := value.(map[string]any); isMap && (at.Last() == "source" || at.Last() == "sources") {
			spec := v1alpha1.ApplicationSpec{Source: object.Convert[v1alpha1.ApplicationSource](value)}
			patterns = append(patterns, ReadsOf(spec)...)
		}
		return true
	})
	return patterns
}

// invalid is the gap of an Application that cannot be taken.
func (a *Application) invalid(err error) Gap {
	gap := InvalidFile(a.File, err)
	gap.Object = object.Key{Group: Group, Kind: "Application", Namespace: a.Namespace, Name: a.Name}
	gap.Definition = a.Spec
	gap.Reads = ReadsOf(a.Spec)
	return gap
}

// gap is the gap of an ApplicationSet.
func (s *ApplicationSet) gap(kind GapKind, message, fix string) Gap {
	return Gap{
		Kind:       kind,
		Object:     s.Key(),
		File:       s.File,
		Message:    message,
		Fix:        fix,
		Definition: s.Spec,
		Reads:      append(ReadsOf(s.Spec.Template.Spec), Anywhere),
	}
}
