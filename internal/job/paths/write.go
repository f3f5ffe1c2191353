package paths

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// writeAll puts each derived annotation where its Application, or that one's ApplicationSet, is written.
// The notes say where it could not.
func writeAll(set *apps.Set, apps []*affected.App, judged []receipt.PathsApplication) (notes []string, _ error) {
	files := map[object.Key]string{}
	held := map[object.Key][]*receipt.PathsApplication{}
	for _, file := range set.Files {
		for _, o := range file.Objects {
			key := object.KeyOf(o)
			key.Namespace = cmp.Or(key.Namespace, argo.Namespace)
			files[key] = file.Path
		}
	}

	var holders []object.Key
	for i, app := range apps {
		held[app.Holder] = append(held[app.Holder], &judged[i])
		if slices.Contains([]receipt.Fit{receipt.Missing, receipt.TooNarrow, receipt.TooWide}, judged[i].Fit) {
			holders = append(holders, app.Holder)
		}
	}

	slices.SortFunc(holders, object.Key.Compare)
	for _, holder := range slices.Compact(holders) {
		all := held[holder]
		why := ""
		switch {
		case files[holder] == "":
			why = "a parent renders it. Put the annotation into that one's template"
		case all[0].Derived == "":
			why = "no annotation can be derived. Remove the present one"
		case slices.ContainsFunc(all, func(a *receipt.PathsApplication) bool { return a.Derived != all[0].Derived }):
			why = "its Applications need different paths. Write them with its parameters"
		default:
			if err := writeOne(files[holder], holder, all[0].Derived); errors.Is(err, errLayout) {
				why = err.Error()
			} else if err != nil {
				return nil, err
			}
		}

		if why != "" {
			notes = append(notes, fmt.Sprintf("The %s %s was not written: %s.", holder.Kind, holder.Name, why))
		}

		for _, a := range all {
			a.Written = why == ""
		}
	}

	return notes, nil
}

var errLayout = errors.New("its file's encoding or layout allows no safe edit. Set the annotation by hand")

func writeOne(file string, holder object.Key, value string) error {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}

	info, noInfo := os.Stat(file)
	data, err := userfile.ReadBytes(file)
	if err = errors.Join(noInfo, err); err != nil {
		return err
	}

	body, _ := bytes.CutPrefix(data, []byte("\uFEFF"))
	edited, err := Set(string(body), holder, value)
	if err != nil {
		return err
	}
	return userfile.WriteWhole(
		file,
		append(data[:len(data)-len(body):len(data)-len(body)], edited...),
		info.Mode().Perm(),
	)
}

// Set gives an object in a YAML text the annotation, and leaves every other byte as it is. It reads its edit
// back, and fails unless that changed the annotation and nothing else.
func Set(text string, holder object.Key, value string) (string, error) {
	keys := []string{"metadata", "annotations", Annotation}
	if holder.Kind == "ApplicationSet" {
		keys = slices.Concat([]string{"spec", "template"}, keys)
	}

	documents, err := parse(text)
	if err != nil || !utf8.ValidString(text) {
		return "", errLayout
	}

	found := find(documents, holder)
	if found == nil {
		return "", errLayout
	}

	candidates := edits(text, found, keys, strconv.Quote(value))
	put(found, keys, value)
	for _, candidate := range candidates {
		if after, err := parse(candidate); err == nil && reflect.DeepEqual(meaning(after), meaning(documents)) {
			return candidate, nil
		}
	}
	return "", errLayout
}

func parse(text string) (documents []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content...)
	}
}

func meaning(documents []*yaml.Node) []any {
	all := make([]any, len(documents))
	for i, document := range documents {
		if err := document.Decode(&all[i]); err != nil {
			all[i] = err
		}
	}
	return all
}

// field returns a mapping's key and value, or nodes of no kind.
func field(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return &yaml.Node{}, &yaml.Node{}
}

func find(nodes []*yaml.Node, holder object.Key) *yaml.Node {
	for _, node := range nodes {
		_, kind := field(node, "kind")
		_, metadata := field(node, "metadata")
		_, name := field(metadata, "name")
		_, namespace := field(metadata, "namespace")
		_, items := field(node, "items")
		if kind.Value == holder.Kind && name.Value == holder.Name &&
			cmp.Or(namespace.Value, argo.Namespace) == holder.Namespace {
			return node
		} else if item := find(
			items.Content,
			holder,
		); item != nil {
			return item
		}
	}
	return nil
}

// put makes the change in a copy of each node on the way, so that an alias of one keeps its meaning.
func put(mapping *yaml.Node, keys []string, value string) {
	_, old := field(mapping, keys[0])
	fresh := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if len(keys) > 1 {
		fresh = &yaml.Node{Kind: yaml.MappingNode, Content: slices.Clone(cmp.Or(old.Alias, old).Content)}
		put(fresh, keys[1:], value)
	}

	if i := slices.Index(mapping.Content, old); i >= 0 {
		mapping.Content[i] = fresh
	} else {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: keys[0]}, fresh)
	}
}

// edits are the texts that may be right, the least changed first.
func edits(text string, mapping *yaml.Node, keys []string, quoted string) (candidates []string) {
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}

	_, value := field(mapping, keys[0])
	inline := quoted
	for _, name := range slices.Backward(keys[1:]) {
		inline = fmt.Sprintf("{%q: %s}", name, inline)
	}

	switch {
	case value.Kind == yaml.MappingNode && len(keys) > 1:
		return edits(text, value, keys[1:], quoted)
	case value.Kind != 0:
		// The parser does not say where a value ends, so each end within some lines is tried.
		from := offset(text, value)
		for to := from; to <= min(len(text), from+len(value.Value)*3+200); to++ {
			space := ""
			if from > 0 && text[from-1] == ':' {
				space = " "
			}
			candidates = append(candidates, text[:from]+space+inline+text[to:])
		}
		return candidates
	case mapping.Style&yaml.FlowStyle != 0:
		at := offset(text, mapping)
		at += strings.Index(text[at:], "{") + 1
		comma := ""
		if len(mapping.Content) > 0 {
			comma = ", "
		}
		return []string{fmt.Sprintf("%s%q: %s%s%s", text[:at], keys[0], inline, comma, text[at:])}
	}

	key := mapping.Content[0]
	if keys[0] == "annotations" && len(mapping.Content) > 2 {
		key = mapping.Content[len(mapping.Content)-2]
	}

	indent := strings.Repeat(" ", key.Column-1)
	block := ""
	for i, name := range keys {
		last := ""
		if i == len(keys)-1 {
			last = " " + quoted
		}
		block += indent + strings.Repeat("  ", i) + name + ":" + last + newline
	}

	// After the last key if that takes one line, and else before it and the comment above it.
	for _, line := range []int{key.Line + 1, key.Line - strings.Count(key.HeadComment, "#"), key.Line} {
		if at := offset(text, &yaml.Node{Line: line, Column: 1}); at == 0 || text[at-1] == '\n' {
			candidates = append(candidates, text[:at]+block+text[at:])
		}
	}

	return candidates
}

func offset(text string, node *yaml.Node) (at int) {
	lines := strings.SplitAfter(text, "\n")
	line := max(0, min(node.Line-1, len(lines)-1))
	runes := []rune(lines[line])
	return len(strings.Join(lines[:line], "")) + len(string(runes[:min(node.Column-1, len(runes))]))
}
