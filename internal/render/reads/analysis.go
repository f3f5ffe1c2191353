package reads

import (
	"maps"
	"slices"
	"strings"
	"text/template/parse"
)

// analysis runs templates on what their values may be, and takes every branch.
type analysis struct {
	index   *Index
	sources []source
	defines map[string][]source
	// scopes holds the key of each chart's values, and libraries says which of them are a library's.
	scopes, libraries map[string]bool

	// calls holds what each helper names when it gets an argument, and stack the helpers that are running.
	calls  map[string]uses
	called map[string]bool
	stack  []string
	steps  int
	// copies are the values that templates have put under others.
	copies []copied
	// isGuessing is true while helpers run whose arguments are not known.
	isGuessing bool
}

// mostSteps is far more than the largest charts take. Past it all values count as named.
const mostSteps = 2_000_000

// uses are by their keys.
type uses map[string]Use

// frame is one run of a template or a helper.
type frame struct {
	*analysis
	source
	found uses
	// assignments counts how often a variable was given a further value.
	assignments int
}

// variables are those in scope. An inner block has a copy of the map, and shares the values.
type variables map[string]*value

func (a *analysis) run(s source) { a.runWith(s, value{roots: []Key{s.scope}}) }

func (a *analysis) runWith(s source, dot value) uses {
	f := &frame{analysis: a, source: s, found: uses{}}
	f.list(s.tree.Root, dot, variables{"$": &dot})
	return f.found
}

func (f *frame) name(key Key, whole bool) {
	// Charts carry copies of helpers that can look up any value, and never call them.
	if f.isGuessing && (len(key) <= len(f.scope) || key[len(f.scope)] == Any) {
		return
	}

	f.index.top.add(key, whole)
	f.found[key.id()] = Use{Key: key, Whole: whole || f.found[key.id()].Whole}
}

// escape takes all under some values as named.
func (f *frame) escape(values ...value) {
	for _, v := range values {
		v.each(func(part value) {
			for _, key := range part.keys {
				f.name(key, true)
				for _, global := range f.globalsOf(key) {
					f.name(global, true)
				}
			}
		})
	}
}

// globalsOf lists where the globals of a chart come from. It is empty if the key is no chart's.
func (f *frame) globalsOf(key Key) (all []Key) {
	if !f.scopes[key.id()] {
		return nil
	}

	for depth := range len(key) + 1 {
		all = append(all, key[:depth].with("global"))
	}
	return all
}

func (f *frame) list(list *parse.ListNode, dot value, outer variables) {
	if list == nil {
		return
	}

	vars := maps.Clone(outer)
	for _, node := range list.Nodes {
		f.node(node, dot, vars)
	}
}

func (f *frame) node(node parse.Node, dot value, vars variables) {
	if f.steps++; f.steps > mostSteps {
		return
	}

	switch n := node.(type) {
	case *parse.ActionNode:
		f.at(n, func() {
			if result := f.pipe(n.Pipe, dot, vars); len(n.Pipe.Decl) == 0 {
				f.escape(result)
			}
		})

	case *parse.TemplateNode:
		f.at(n, func() { f.include(n.Name, f.pipe(n.Pipe, dot, vars)) })

	case *parse.IfNode:
		_, inner := f.opening(n, &n.BranchNode, dot, vars)
		f.list(n.List, dot, inner)
		f.list(n.ElseList, dot, inner)

	case *parse.WithNode:
		result, inner := f.opening(n, &n.BranchNode, dot, vars)
		f.list(n.List, result, inner)
		f.list(n.ElseList, dot, inner)

	case *parse.RangeNode:
		f.loop(n, dot, vars)
	}
}

func (f *frame) opening(
	n parse.Node,
	branch *parse.BranchNode,
	dot value,
	vars variables,
) (result value, inner variables) {
	inner = maps.Clone(vars)
	f.at(n, func() { result = f.pipe(branch.Pipe, dot, inner) })
	return result, inner
}

func (f *frame) loop(n *parse.RangeNode, dot value, vars variables) {
	inner := maps.Clone(vars)

	var item value
	f.at(n, func() { item = f.field(f.commands(n.Pipe, dot, inner), Any) })

	for i, declared := range n.Pipe.Decl {
		inner[declared.Ident[0]] = &value{open: true}
		if i == len(n.Pipe.Decl)-1 {
			inner[declared.Ident[0]] = new(item)
		}
	}

	// The top of the body may read what its end has assigned.
	before := f.assignments
	f.list(n.List, item, inner)
	if f.assignments > before {
		f.list(n.List, item, inner)
	}
	f.list(n.ElseList, dot, inner)
}

// at does some work, and notes where in a template's file the values that it names stand.
func (f *frame) at(node parse.Node, work func()) {
	if f.file == "" {
		work()
		return
	}

	f.found = uses{}
	work()

	lineAt := func(offset int) int { return 1 + strings.Count(f.text[:min(offset, len(f.text))], "\n") }
	from := lineAt(int(node.Position()))
	to := lineAt(endOf(node))

	for _, id := range slices.Sorted(maps.Keys(f.found)) {
		use := f.found[id]
		use.From = from
		use.To = to
		f.index.Uses[f.file] = append(f.index.Uses[f.file], use)
	}
}

// endOf is the offset of the last text or action in a node.
func endOf(node parse.Node) int {
	var branch *parse.BranchNode
	switch n := node.(type) {
	case *parse.TextNode:
		return int(n.Pos) + len(n.Text)
	case *parse.IfNode:
		branch = &n.BranchNode
	case *parse.WithNode:
		branch = &n.BranchNode
	case *parse.RangeNode:
		branch = &n.BranchNode
	default:
		return int(node.Position())
	}

	for _, list := range []*parse.ListNode{branch.ElseList, branch.List} {
		if list != nil && len(list.Nodes) > 0 {
			return endOf(list.Nodes[len(list.Nodes)-1])
		}
	}
	return int(node.Position())
}

func (f *frame) pipe(pipe *parse.PipeNode, dot value, vars variables) value {
	if pipe == nil {
		return value{}
	}

	result := f.commands(pipe, dot, vars)
	for _, declared := range pipe.Decl {
		if name := declared.Ident[0]; pipe.IsAssign && vars[name] != nil {
			f.assign(vars[name], result)
		} else {
			vars[name] = new(result)
		}
	}
	return result
}

func (f *frame) assign(variable *value, further value) {
	both := either(*variable, further)
	if len(both.keys) > mostAlternatives || len(both.signature()) > mostAlternatives<<8 {
		f.steps = mostSteps
		return
	}

	if both.signature() != variable.signature() {
		f.assignments++
	}
	*variable = both
}

func (f *frame) commands(pipe *parse.PipeNode, dot value, vars variables) (result value) {
	for i, command := range pipe.Cmds {
		c := call{nodes: command.Args[1:], vars: vars}
		for _, argument := range c.nodes {
			c.arguments = append(c.arguments, f.operand(argument, dot, vars))
		}
		if i > 0 {
			c.arguments = append(c.arguments, result)
		}

		if function, isFunction := command.Args[0].(*parse.IdentifierNode); isFunction {
			result = f.call(function.Ident, c)
			continue
		}

		// With arguments it is a method, such as .Files.Get.
		f.escape(c.arguments...)
		result = f.operand(command.Args[0], dot, vars)
	}
	return result
}

func (f *frame) operand(node parse.Node, dot value, vars variables) value {
	switch n := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return f.field(dot, n.Ident...)
	case *parse.ChainNode:
		return f.field(f.operand(n.Node, dot, vars), n.Field...)
	case *parse.PipeNode:
		return f.pipe(n, dot, vars)
	case *parse.StringNode:
		return value{words: []string{n.Text}}
	case *parse.VariableNode:
		if variable := vars[n.Ident[0]]; variable != nil {
			return f.field(*variable, n.Ident[1:]...)
		}
	}
	return value{}
}

// field follows names down from a value, and names where that leads.
func (f *frame) field(v value, names ...string) value {
	for _, name := range names {
		v = f.step(v, name)
	}

	for _, key := range v.keys {
		f.name(key, false)
	}
	return v
}

func (f *frame) step(v value, name string) value {
	switch name {
	case "AsMap":
		return v
	case "YAML", "Table", "PathValue":
		f.escape(v)
	}

	next := either(v.fields[name], v.fields[Any])
	if name == Any {
		next = either(slices.Collect(maps.Values(v.fields))...)
		next = either(next, value{words: v.words, open: v.open})
	}

	for _, key := range v.keys {
		next.keys = addKeys(next.keys, []Key{key.with(name)})
		if name == "global" {
			next.keys = addKeys(next.keys, f.globalsOf(key))
		}
	}
	for _, scope := range v.subcharts {
		next.roots = addKeys(next.roots, []Key{scope.with(name)})
	}

	switch {
	case name == "Subcharts":
		next.subcharts = v.roots
	case name == "Values" && len(v.roots)+len(v.fields[name].keys) == 0:
		next.keys = addKeys(next.keys, []Key{f.scope}) // a root object that came by a way which is not followed
	case name == "Values":
		next.keys = addKeys(next.keys, v.roots)
	case len(v.roots) > 0 && len(next.words) == 0:
		next.open = true
	}
	return next
}
