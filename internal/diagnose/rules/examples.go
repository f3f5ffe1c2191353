package rules

import (
	_ "embed"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/finding"
)

// Example is a small piece that has a rule's fault, and the same piece without it.
type Example struct {
	Wrong string `yaml:"wrong"`
	Right string `yaml:"right"`
}

//go:embed examples.yaml
var examplesText []byte

var examples = sync.OnceValue(func() (byRule map[finding.RuleID]Example) {
	if err := yaml.Unmarshal(examplesText, &byRule); err != nil {
		panic(err) // a test reads the file
	}
	return byRule
})

// Example returns the rule's.
func (r *Rule) Example() Example { return examples()[r.ID] }
