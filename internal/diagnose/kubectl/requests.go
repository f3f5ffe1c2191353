package kubectl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Request is something that a command asks of the API server. Its namespace and its name may be Unknown.
type Request struct {
	workload.Access
	Verb string
}

// step is a verb that a subcommand uses on its resource, or on a part of that.
type step struct{ verb, subresource string }

// usage is what a subcommand needs for a named object, and for a selection of objects.
type usage struct {
	// resource is set if the subcommand takes a bare name.
	resource        string
	named, selected []step
}

func steps(verbs ...string) (all []step) {
	for _, verb := range verbs {
		verb, subresource, _ := strings.Cut(verb, " ")
		all = append(all, step{verb, subresource})
	}
	return all
}

var (
	reads   = usage{named: steps("get"), selected: steps("list")}
	patches = usage{named: steps("get", "patch"), selected: steps("list", "patch")}
	onNodes = usage{resource: "nodes", named: patches.named, selected: patches.selected}
	creates = usage{named: steps("create")}

	usages = map[string]usage{
		"annotate":        patches,
		"cordon":          onNodes,
		"create":          creates,
		"delete":          {named: steps("delete"), selected: steps("list", "delete")},
		"describe":        reads,
		"drain":           onNodes,
		"exec":            {resource: "pods", named: steps("get", "create exec")},
		"get":             reads,
		"label":           patches,
		"logs":            {resource: "pods", named: steps("get", "get log"), selected: steps("list", "get log")},
		"patch":           patches,
		"rollout restart": patches,
		"rollout status":  {named: steps("get", "list", "watch"), selected: steps("list", "watch")},
		"scale":           {named: steps("get", "patch scale"), selected: steps("list", "patch scale")},
		"set env":         patches,
		"set image":       patches,
		"taint":           patches,
		"uncordon":        onNodes,
		"wait":            {named: steps("list", "watch"), selected: steps("list", "watch")},
	}
)

// Requests lists what a command asks, in a pod of the namespace.
func (c Command) Requests(kinds snapshot.Kinds, namespace string) (all []Request) {
	line := parse(c.Words)
	how, operands, known := line.usage()
	if !known || line.hasAny(otherIdentity...) || line.hasAny(withoutOperands...) {
		return nil
	}

	namespace = cmp.Or(line.flags["-n"], line.flags["--namespace"], namespace)
	if line.hasAny("-A", "--all-namespaces") {
		namespace = ""
	}
	if slices.Contains(operands, Unknown) && namespace != "" && !line.hasAny("-n", "--namespace") {
		namespace = Unknown // such a word may hold flags
	}

	for _, target := range targetsOf(how, operands) {
		access, isServed := resolve(kinds, target.resource)
		if !isServed || (how.resource != "" && access.Resource != how.resource) {
			continue
		}

		access.Name = wholeOrUnknown(target.name)
		if access.Namespace != "" {
			access.Namespace = wholeOrUnknown(namespace)
		}

		needed := how.named
		if target.name == "" {
			needed = how.selected
		}
		if line.hasAny("-w", "--watch") && line.operands[0] == "get" {
			needed = slices.Concat(needed, steps("watch"))
		}

		for _, s := range needed {
			request := Request{access, s.verb}
			request.Resource = strings.TrimSuffix(access.Resource+"/"+s.subresource, "/")
			all = append(all, request)
		}
	}
	return all
}

func wholeOrUnknown(word string) string {
	if strings.Contains(word, Unknown) {
		return Unknown
	}
	return word
}

// Name is the subcommand, as a message names it.
func (c Command) Name() string {
	line := parse(c.Words)
	_, operands, _ := line.usage()
	return strings.Join(line.operands[:len(line.operands)-len(operands)], " ")
}

// Waits reports whether the command, or the loop around it, goes on until its object is there and has some state.
func (c Command) Waits() bool {
	awaitsDeletion := slices.Contains(c.Words, "--for=delete") || slices.Contains(c.Words, "delete")
	return (c.Name() == "wait" && !awaitsDeletion) || c.Name() == "rollout status" || (c.Name() == "get" && c.inLoop)
}

// target is a type as it is written, and a name if there is one.
type target struct{ resource, name string }

func targetsOf(how usage, operands []string) (all []target) {
	if len(operands) == 0 {
		return []target{{resource: how.resource}}
	}

	if strings.Contains(operands[0], "/") {
		for _, operand := range operands {
			if resource, name, isPair := strings.Cut(operand, "/"); isPair && !strings.Contains(operand, "=") {
				all = append(all, target{resource, name})
			}
		}
		return all
	}

	if how.resource != "" {
		return []target{{how.resource, operands[0]}}
	}

	// What follows a name may be labels or images to set.
	name := ""
	if len(operands) > 1 && !strings.Contains(operands[1], "=") && !strings.HasSuffix(operands[1], "-") {
		name = operands[1]
	}

	for resource := range strings.SplitSeq(operands[0], ",") {
		all = append(all, target{resource, name})
	}
	return all
}
