package renderkey

import (
	"bytes"
	"regexp"
	"slices"
	"text/template/parse"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/rehearse/rehearse/internal/model/object"
)

// ability is a set of flags for what a chart's templates and values may do.
type ability int

const (
	// seesFiles means that a template may read the chart's other files, through .Files.
	seesFiles ability = 1 << iota
	// seesCluster means that a template may read the cluster's API versions, through .Capabilities.
	seesCluster
	// runsText means that a template calls tpl.
	runsText
	// holdsTemplate means that some data could be a template, and so the argument of tpl.
	holdsTemplate

	anything = seesFiles | seesCluster | runsText | holdsTemplate
)

// brace matches a single opening brace, because two values may be joined into the start of a template action. It also
// matches the spellings from which fromYaml, fromJson and printf can make a brace.
var brace = regexp.MustCompile(`(?i:\{|\\(x|u0+)7b|!!binary|\x00)|%[-+# 0-9.*\[\]]*c`)

// scanText scans a text that reaches a template unchanged.
func scanText(text string) ability {
	if brace.MatchString(text) {
		return holdsTemplate
	}
	return 0
}

// scanYAML looks at the keys and values of a file as Helm decodes them, however they are spelt.
func scanYAML(data []byte) (can ability) {
	values, err := loader.LoadValues(bytes.NewReader(data))
	if err != nil {
		return holdsTemplate
	}

	object.Walk(values, func(_ object.Path, value any) bool {
		switch value := value.(type) {
		case string:
			can |= scanText(value)
		case map[string]any:
			for key := range value {
				can |= scanText(key)
			}
		}
		return can == 0
	})
	return can
}

// scanTemplate follows Helm's root object, which holds .Files, through a template. The template may pass that object
// to other templates, put it into a dict, and read its harmless fields. Any other use may expose the files.
func scanTemplate(data []byte) ability {
	trees := map[string]*parse.Tree{}
	parser := parse.New("")
	parser.Mode = parse.SkipFuncCheck
	if _, err := parser.Parse(string(data), "", "", trees); err != nil {
		return anything
	}

	f := &rootTracker{}
	for _, tree := range trees {
		f.holders = map[string]bool{"$": true}

		// In a loop, a variable may be used above the line that assigns it. So repeat until no new holder turns up.
		for known := 0; known != len(f.holders); {
			known = len(f.holders)
			f.node(tree.Root, true)
		}
	}

	return f.can
}

// rootTracker is a taint analysis of where Helm's root object may flow. In its methods, the parameter dot is true if
// the template's dot may hold the root object.
type rootTracker struct {
	can ability
	// holders are the variables that may hold the root object.
	holders map[string]bool
}

// harmlessFields are the fields of the root object that do not lead to the chart's files.
var harmlessFields = []string{"Values", "Release", "Chart", "Capabilities", "Template"}

// exposeIf notes a use of a value that cannot be followed. If the value may be the root object, all of it is exposed.
func (f *rootTracker) exposeIf(isRoot bool) {
	if isRoot {
		f.can |= seesFiles | seesCluster
	}
}

// node scans a node of the parse tree, and all nodes under it.
func (f *rootTracker) node(node parse.Node, dot bool) {
	switch n := node.(type) {
	case *parse.ListNode:
		if n == nil { // a missing else branch
			return
		}
		for _, child := range n.Nodes {
			f.node(child, dot)
		}
	case *parse.TextNode:
		if bytes.HasSuffix(n.Text, []byte("{")) { // what is printed next may be the other brace
			f.can |= holdsTemplate
		}
	case *parse.ActionNode:
		isRoot := f.pipe(n.Pipe, dot)
		f.exposeIf(isRoot && len(n.Pipe.Decl) == 0) // an action prints its result, unless it assigns it
	case *parse.TemplateNode:
		f.pipe(n.Pipe, dot)
	case *parse.IfNode:
		f.pipe(n.Pipe, dot)
		f.node(n.List, dot)
		f.node(n.ElseList, dot)
	case *parse.WithNode:
		f.node(n.List, f.pipe(n.Pipe, dot))
		f.node(n.ElseList, dot)
	case *parse.RangeNode:
		f.exposeIf(f.pipe(n.Pipe, dot))
		f.node(n.List, false)
		f.node(n.ElseList, dot)
	}
}

// pipe scans a pipeline, and reports whether its result may hold the root object.
func (f *rootTracker) pipe(pipe *parse.PipeNode, dot bool) (isRoot bool) {
	if pipe == nil {
		return false
	}

	for i, command := range pipe.Cmds {
		var arguments []bool
		for _, argument := range command.Args[1:] {
			arguments = append(arguments, f.value(argument, dot))
		}
		if i > 0 {
			arguments = append(arguments, isRoot) // the previous command's result is the last argument
		}

		isRoot = f.call(command, arguments, dot)
	}

	for _, variable := range pipe.Decl {
		if isRoot {
			f.holders[variable.Ident[0]] = true
		}
	}
	return isRoot
}

// call scans one command, and reports whether its result may hold the root object. arguments says the same of each
// of the command's arguments.
func (f *rootTracker) call(command *parse.CommandNode, arguments []bool, dot bool) bool {
	getsRoot := slices.Contains(arguments, true)
	function, ok := command.Args[0].(*parse.IdentifierNode)
	if !ok {
		f.exposeIf(getsRoot)
		return f.value(command.Args[0], dot)
	}

	switch function.Ident {
	case "tpl":
		f.can |= runsText
		fallthrough
	case "include":
		f.exposeIf(len(arguments) > 0 && arguments[0])
		return false
	case "dict":
		// The root object can be followed only as a value, under a literal key that is not named like a harmless
		// field. Args starts with the function's name, so Args[i] is what comes before arguments[i].
		for i, isRoot := range arguments {
			isKey := i%2 == 0
			key, isLiteral := command.Args[i].(*parse.StringNode)
			f.exposeIf(isRoot && (isKey || !isLiteral || slices.Contains(harmlessFields, key.Text)))
		}
		return getsRoot
	case "b64dec", "b32dec", "decryptAES", "urlParse":
		f.can |= holdsTemplate // the decoded text may hold a brace
	case "default", "and", "or":
		return getsRoot
	}

	f.exposeIf(getsRoot && function.Ident != "not" && function.Ident != "empty")
	return false
}

// value scans an operand, and reports whether it may hold the root object.
func (f *rootTracker) value(node parse.Node, dot bool) bool {
	switch n := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return f.fields(dot, n.Ident)
	case *parse.VariableNode:
		return f.fields(f.holders[n.Ident[0]], n.Ident[1:])
	case *parse.ChainNode:
		return f.fields(f.value(n.Node, dot), n.Field)
	case *parse.PipeNode:
		return f.pipe(n, dot)
	case *parse.StringNode:
		f.can |= scanText(n.Text)
	}
	return false
}

// fields scans a chain of field names on a value that may hold the root object if isRoot is true. It reports whether
// the last field may still hold it.
func (f *rootTracker) fields(isRoot bool, names []string) bool {
	for i, name := range names {
		nextIsKubeVersion := i+1 < len(names) && names[i+1] == "KubeVersion"
		if name == "Capabilities" && !nextIsKubeVersion {
			f.can |= seesCluster
		}

		if isRoot && (name == "Files" || name == "Subcharts") {
			f.can |= seesFiles | holdsTemplate
			f.exposeIf(name == "Subcharts")
			return false
		}

		isRoot = isRoot && !slices.Contains(harmlessFields, name)
	}
	return isRoot
}
