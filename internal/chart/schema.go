package chart

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/rehearse/rehearse/internal/object"
)

// builtinDraft matches the metaschemas that Helm's validator holds and so never fetches.
var builtinDraft = regexp.MustCompile(`^https?://json-schema\.org/(schema|draft-0[467]/schema|draft/20(19-09|20-12)/schema)#?$`)

// confineSchemas drops from the values schemas each reference that Helm would fetch from the network or
// read from disk, and returns them. The rest of each schema still applies.
func confineSchemas(c *helmchart.Chart) []string {
	var dropped []string
	// This is Helm's own parser, so what fails here never gets as far as a reference there.
	if schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Schema)); err == nil {
		if dropped = dropOutsideRefs(schema); len(dropped) > 0 {
			loosen(schema)
			c.Schema, _ = json.Marshal(schema)
		}
	}
	for _, dependency := range c.Dependencies() {
		dropped = append(dropped, confineSchemas(dependency)...)
	}
	slices.Sort(dropped)
	return slices.Compact(dropped)
}

func dropOutsideRefs(schema any) (dropped []string) {
	object.Walk(schema, func(_ object.Path, value any) bool {
		fields, _ := value.(map[string]any)
		for _, keyword := range []string{"$ref", "$dynamicRef", "$recursiveRef", "$schema"} {
			target, _ := fields[keyword].(string)
			if target != "" && !strings.HasPrefix(target, "#") && !builtinDraft.MatchString(target) {
				dropped = append(dropped, target)
				delete(fields, keyword)
			}
		}
		return true
	})
	return dropped
}

// loosen drops the keywords under which a part that now matches everything would refuse more than it did.
func loosen(schema any) {
	object.Walk(schema, func(path object.Path, value any) bool {
		if fields, _ := value.(map[string]any); fields != nil && path.Last() != "properties" {
			if _, both := fields["anyOf"]; !both && fields["oneOf"] != nil {
				fields["anyOf"] = fields["oneOf"]
			}
			for _, keyword := range []string{"oneOf", "not", "if", "maxContains", "unevaluatedProperties", "unevaluatedItems"} {
				delete(fields, keyword)
			}
		}
		return true
	})
}
