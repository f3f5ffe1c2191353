package renderkey

import (
	"bytes"
	"regexp"
	"slices"
	"text/template/parse"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/rehearse/rehearse/internal/model/object"
)

// ability is a set of things that a chart's text may do.
type ability int

const (
	seesFiles ability = 1 << iota
	seesCluster
	// runsText is a call of tpl, and holdsTemplate is data that could be its argument.
	runsText
	holdsTemplate

	anything = seesFiles | seesCluster | runsText | holdsTemplate
)

// brace matches half the start of a template, as two values may be joined. It also matches the spellings from
// which fromYaml, fromJson and printf make one.
var brace = regexp.MustCompile(`(?i:\{|\\(x|u0+)7b|!!binary|\x00)|%[-+# 0-9.*\[\]]*c`)

// scanText looks at a text that a template gets as it is.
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

// scanTemplate follows Helm's top-level object, which holds .Files, through a template. It may be passed to
// other templates, put into a dict, and asked for its harmless fields. Any other use may show the files.
func scanTemplate(data []byte) ability {
	trees := map[string]*parse.Tree{}
	root := parse.New("")
	root.Mode = parse.SkipFuncCheck
	if _, err := root.Parse(string(data), "", "", trees); err != nil {
		return anything
	}

	f := &flow{}
	for _, tree := range trees {
		f.holders = map[string]bool{"$": true}
		for known := 0; known != len(f.holders); {
			known = len(f.holders)
			f.node(tree.Root, true)
		}
	}
	return f.can
}

type flow struct {
	can ability
	// holders are the variables that may hold the top-level object.
	holders map[string]bool
}

var harmless = []string{"Values", "Release", "Chart", "Capabilities", "Template"}

func (f *flow) shows(top bool) {
	if top {
		f.can |= seesFiles | seesCluster
	}
}

// node takes whether the dot may hold the top-level object.
func (f *flow) node(node parse.Node, dot bool) {
	switch n := node.(type) {
	case *parse.ListNode:
		for i := 0; n != nil && i < len(n.Nodes); i++ {
			f.node(n.Nodes[i], dot)
		}
	case *parse.TextNode:
		if bytes.HasSuffix(n.Text, []byte("{")) { // what is printed next may be the other brace
			f.can |= holdsTemplate
		}
	case *parse.ActionNode:
		f.shows(f.pipe(n.Pipe, dot) && len(n.Pipe.Decl) == 0)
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
		f.shows(f.pipe(n.Pipe, dot))
		f.node(n.List, false)
		f.node(n.ElseList, dot)
	}
}

// pipe, call and value report whether their result may hold it.
func (f *flow) pipe(pipe *parse.PipeNode, dot bool) (top bool) {
	if pipe == nil {
		return false
	}

	for i, command := range pipe.Cmds {
		var arguments []bool
		for _, argument := range command.Args[1:] {
			arguments = append(arguments, f.value(argument, dot))
		}
		if i > 0 {
			arguments = append(arguments, top)
		}
		top = f.call(command, arguments, dot)
	}

	for _, variable := range pipe.Decl {
		if top {
			f.holders[variable.Ident[0]] = true
		}
	}
	return top
}

func (f *flow) call(command *parse.CommandNode, arguments []bool, dot bool) bool {
	given := slices.Contains(arguments, true)
	function, is := command.Args[0].(*parse.IdentifierNode)
	if !is {
		f.shows(given)
		return f.value(command.Args[0], dot)
	}

	switch function.Ident {
	case "tpl":
		f.can |= runsText
		fallthrough
	case "include":
		f.shows(len(arguments) > 0 && arguments[0])
		return false
	case "dict":
		for i, top := range arguments {
			key, plain := command.Args[i].(*parse.StringNode)
			f.shows(top && (i%2 == 0 || !plain || slices.Contains(harmless, key.Text)))
		}
		return given
	case "b64dec", "b32dec", "decryptAES", "urlParse":
		f.can |= holdsTemplate
	case "default", "and", "or":
		return given
	}

	f.shows(given && function.Ident != "not" && function.Ident != "empty")
	return false
}

func (f *flow) value(node parse.Node, dot bool) bool {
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

func (f *flow) fields(top bool, names []string) bool {
	for i, name := range names {
		if name == "Capabilities" && (i+1 == len(names) || names[i+1] != "KubeVersion") {
			f.can |= seesCluster
		}
		if top && (name == "Files" || name == "Subcharts") {
			f.can |= seesFiles | holdsTemplate
			f.shows(name == "Subcharts")
			return false
		}
		top = top && !slices.Contains(harmless, name)
	}
	return top
}
