package diagnose

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// MergePastes makes one paste of those of the findings that count. have is the run's facts. It is nil if there is none.
func MergePastes(have *facts.Facts, findings []finding.Finding) *finding.Paste {
	merged := &finding.Paste{}

	var added []facts.Facts
	var applications []string
	for _, f := range findings {
		if !f.Counts() || f.Paste == nil {
			continue
		}

		merged.Flags = addFlags(merged.Flags, f.Paste.Flags)
		if f.Paste.Facts != "" {
			added = append(added, *cmp.Or(f.PasteFacts, f.Lacks))
		}
		if f.Paste.Application != "" {
			applications = append(applications, f.Paste.Application)
		}
	}

	if len(added) > 0 {
		layer := have.Adding(added...)
		merged.Facts = layer.YAML()
	}
	merged.Application = mergeYAML(applications)

	if len(merged.Flags) == 0 && merged.Facts == "" && merged.Application == "" {
		return nil
	}
	return merged
}

// addFlags adds pairs of a flag and its value. Of two that set the same thing the first stays, whose finding is worse.
func addFlags(flags, more []string) []string {
	subject := func(pair []string) string {
		switch pair[0] {
		case "-n", "--hooks":
			return pair[0]
		case "--api-versions":
			return pair[1]
		}

		name, _, _ := strings.Cut(pair[1], "=")
		return name
	}

	for pair := range slices.Chunk(more, 2) {
		setsTheSame := func(have []string) bool { return subject(have) == subject(pair) }
		if !slices.ContainsFunc(slices.Collect(slices.Chunk(flags, 2)), setsTheSame) {
			flags = append(flags, pair...)
		}
	}
	return flags
}

// mergeYAML joins the maps and the lists of some texts that rules have written.
func mergeYAML(texts []string) string {
	if len(texts) < 2 {
		return strings.Join(texts, "")
	}

	var all yaml.Node
	_ = yaml.Unmarshal([]byte(texts[0]), &all)

	for _, text := range texts[1:] {
		var next yaml.Node
		_ = yaml.Unmarshal([]byte(text), &next)
		mergeNode(all.Content[0], next.Content[0])
	}

	var merged strings.Builder
	encoder := yaml.NewEncoder(&merged)
	encoder.SetIndent(2)
	_ = encoder.Encode(&all) // it was parsed, so it encodes
	return merged.String()
}

func mergeNode(into, from *yaml.Node) {
	if into.Kind == yaml.SequenceNode {
		for _, item := range from.Content {
			if !slices.ContainsFunc(into.Content, func(have *yaml.Node) bool { return sameNode(have, item) }) {
				into.Content = append(into.Content, item)
			}
		}
		return
	}

	for pair := range slices.Chunk(from.Content, 2) {
		entries := slices.Collect(slices.Chunk(into.Content, 2))
		if i := slices.IndexFunc(
			entries,
			func(have []*yaml.Node) bool { return have[0].Value == pair[0].Value },
		); i >= 0 {
			mergeNode(entries[i][1], pair[1])
		} else {
			into.Content = append(into.Content, pair...)
		}
	}
}

func sameNode(a, b *yaml.Node) bool {
	var valueA, valueB any
	return a.Decode(&valueA) == nil && b.Decode(&valueB) == nil && reflect.DeepEqual(valueA, valueB)
}
