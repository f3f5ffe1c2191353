package reads

import (
	"maps"
	"slices"
	"strings"
	"text/template/parse"
)

// call is the arguments of a function. nodes lacks the one that comes through a pipe.
type call struct {
	arguments []value
	nodes     []parse.Node
	vars      variables
}

// call returns what a function's result may be. Of a function that is not listed, all arguments count as read.
func (f *frame) call(function string, c call) value {
	arguments := c.arguments
	if len(arguments) == 0 {
		return value{}
	}

	first := arguments[0]
	rest := arguments[1:]
	last := arguments[len(arguments)-1]

	switch strings.ToLower(strings.TrimPrefix(function, "must")) {
	case "and", "or", "default", "coalesce", "ternary", "deepcopy", "concat", "compact", "rest", "reverse":
		return either(arguments...)
	case "required":
		return last
	case "omit", "unset":
		return first
	case "not", "empty", "len", "kindis", "kindof", "typeis", "typeof":
		return value{}

	case "dict":
		return f.dict(arguments)
	case "list", "tuple":
		return listOf(arguments...)
	case "append", "prepend":
		return either(first, listOf(rest...))
	case "merge", "mergeoverwrite":
		return f.merge(c)
	case "set":
		f.set(first, rest)
		return first

	case "index", "get":
		return f.lookUp(first, rest)
	case "haskey":
		f.lookUp(first, rest)
		return value{}
	case "dig":
		keys := arguments[:max(0, len(arguments)-2)]
		return either(f.lookUp(last, keys), arguments[len(keys)])
	case "first", "last":
		return f.field(first, Any)
	case "keys":
		f.field(either(arguments...), Any)
		return value{open: true}
	case "pick":
		return f.pick(first, rest)

	case "include":
		f.includeByName(c)
		return textFrom(rest...)
	case "tpl":
		f.runText(first, last)
	}

	f.escape(arguments...)
	return textFrom(arguments...)
}

func (f *frame) dict(arguments []value) (made value) {
	for pair := range slices.Chunk(arguments, 2) {
		name, isLiteral := pair[0].literal()
		if !isLiteral {
			f.escape(pair[0])
			name = Any
		}
		made = made.withField(name, pair[len(pair)-1])
	}
	return made
}

// set notes that one of the chart's values now also stands under another. A template's own dictionary may be another's
// too, so whatever is put there counts as read.
func (f *frame) set(into value, pair []value) {
	isOnlyValues := func(v value) bool { return len(v.keys) > 0 && len(v.fields)+len(v.roots)+len(v.subcharts) == 0 }
	if len(pair) != 2 || !isOnlyValues(into) || !isOnlyValues(pair[1]) {
		f.escape(pair...)
		return
	}

	f.escape(pair[0])
	for _, parent := range into.keys {
		for _, key := range pair[1].keys {
			f.copies = append(f.copies, copied{of: key, under: parent})
		}
	}
}

func (f *frame) pick(from value, keys []value) (picked value) {
	for _, key := range keys {
		picked = either(picked, f.dict([]value{key, f.lookUp(from, []value{key})}))
	}
	return picked
}

// lookUp follows keys down from a value. A key that was made from literal words is taken for any of them, and for any
// path that one spells with dots.
func (f *frame) lookUp(from value, keys []value) value {
	for _, key := range keys {
		f.escape(key)

		isPattern := func(word string) bool { return strings.Contains(word, "%") }
		if len(key.words) == 0 || key.open || len(key.keys) > 0 || slices.ContainsFunc(key.words, isPattern) {
			from = f.field(from, Any)
			continue
		}

		var found value
		for _, word := range key.words {
			if path := strings.FieldsFunc(word, func(r rune) bool { return r == '.' }); len(path) > 0 {
				found = either(found, f.field(from, word), f.field(from, path...))
			}
		}
		from = found
	}
	return from
}

// merge changes its first argument. If that is among the chart's values, any template may read the others there.
func (f *frame) merge(c call) value {
	into := c.arguments[0]
	merged := either(c.arguments...)
	if len(c.nodes) == 0 {
		return merged
	}

	if len(into.keys)+len(into.roots) > 0 && !strings.Contains(c.nodes[0].String(), "eepCopy") {
		f.escape(c.arguments[1:]...)
	}

	switch target := c.nodes[0].(type) {
	case *parse.VariableNode:
		if variable := c.vars[target.Ident[0]]; variable != nil && len(target.Ident) == 1 {
			f.assign(variable, merged)
		} else {
			f.escape(c.arguments[1:]...)
		}
	case *parse.FieldNode, *parse.DotNode:
		f.escape(c.arguments[1:]...)
	}
	return merged
}

func (f *frame) includeByName(c call) {
	argument := c.arguments[len(c.arguments)-1]

	name, isLiteral := c.arguments[0].literal()
	if isLiteral && f.defines[name] != nil {
		f.include(name, argument)
		return
	}

	// Another template's file is run anyway, with the root object. Any other name may be that of any helper.
	f.escape(c.arguments...)
	if isLiteral || (len(c.nodes) > 0 && strings.Contains(c.nodes[0].String(), ".Template")) {
		return
	}

	for _, name := range slices.Sorted(maps.Keys(f.defines)) {
		if mayBeMadeOf(name, c.arguments[0].words) && !slices.Contains(f.stack, name) {
			f.include(name, value{roots: argument.roots})
		}
	}
}

// mayBeMadeOf reports whether a name holds the literal parts of one of some words.
func mayBeMadeOf(name string, words []string) bool {
	return len(words) == 0 || slices.ContainsFunc(words, func(word string) bool {
		parts := strings.Split(strings.ReplaceAll(word, "%v", "%s"), "%s")
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(name, part) })
	})
}

func (f *frame) include(name string, argument value) {
	f.called[name] = true
	if slices.Contains(f.stack, name) {
		f.escape(argument)
		return
	}

	id := name + f.scope.id() + argument.signature()
	if f.calls[id] == nil {
		f.stack = append(f.stack, name)
		f.calls[id] = uses{}

		for _, s := range f.defines[name] {
			s.scope = f.scope
			maps.Copy(f.calls[id], f.runWith(s, argument))
		}
		f.stack = f.stack[:len(f.stack)-1]
	}

	for _, use := range f.calls[id] {
		f.name(use.Key, use.Whole)
	}
}

// runText follows tpl into the literal texts of a template.
func (f *frame) runText(text, context value) {
	for _, word := range text.words {
		if trees, parses := parseText(word); parses && trees[""] != nil && !slices.Contains(f.stack, word) {
			f.stack = append(f.stack, word)
			f.runWith(source{scope: f.scope, tree: trees[""]}, context)
			f.stack = f.stack[:len(f.stack)-1]
		}
	}
}
