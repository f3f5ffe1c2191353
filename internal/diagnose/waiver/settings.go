package waiver

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Settings say how a suite runs a chart. Their keys mean what the flags of their names do.
type Settings struct {
	Namespace string         `yaml:"namespace,omitempty"`
	Legs      []delivery.Leg `yaml:"legs,omitempty"`
	Facts     []string       `yaml:"facts,omitempty"`
}

// ReadSettings returns those for a chart, or without a name those for all, with paths that count from the working
// directory. Without a file there are none.
func ReadSettings(file, chart string) (all Settings, _ error) {
	if file == "" {
		return all, nil
	}

	documents, err := userfile.Decode[Config](file, "Config")
	for _, document := range documents {
		layers := []Settings{document.Settings, document.Charts[chart]}
		if chart == "" {
			layers = slices.AppendSeq(layers, maps.Values(document.Charts))
		}

		for _, layer := range layers {
			all.Namespace = cmp.Or(layer.Namespace, all.Namespace)
			if len(layer.Legs) > 0 {
				all.Legs = slices.DeleteFunc(
					slices.Clone(delivery.Legs),
					func(leg delivery.Leg) bool { return !slices.Contains(layer.Legs, leg) },
				)
			}
			if i := slices.IndexFunc(
				layer.Legs,
				func(leg delivery.Leg) bool { return !slices.Contains(delivery.Legs, leg) },
			); i >= 0 {
				return all, fmt.Errorf("%s names the leg %q. Choose from: %v", file, layer.Legs[i], delivery.Legs)
			}

			for _, name := range layer.Facts {
				if !filepath.IsAbs(name) && !slices.Contains(facts.BuiltinNames, name) {
					name = filepath.Join(filepath.Dir(file), name)
				}
				all.Facts = append(all.Facts, name)
			}
		}
	}

	return all, err
}

// Charts lists those that have settings of their own in a file. Reading the settings says what is wrong with it.
func Charts(file string) (names []string) {
	documents, _ := userfile.Decode[Config](file, "Config")
	for _, document := range documents {
		names = append(names, slices.Sorted(maps.Keys(document.Charts))...)
	}
	return names
}
