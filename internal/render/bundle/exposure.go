package bundle

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
)

// Exposure is a credential that an object holds which is no Secret.
type Exposure struct {
	In object.Ref `json:"in"`
	// Secret is the one that has it too. Without one, Key is that of a chart's value.
	Secret object.Ref `json:"secret,omitzero"`
	Key    string     `json:"key"`
	value  string
	common bool
}

// isIn reports whether a text holds the credential. A common word is one only in its place in a URL.
func (e Exposure) isIn(text string) bool {
	if e.common {
		return strings.Contains(text, ":"+e.value+"@")
	}
	if strings.Contains(e.value, "\n") { // it may be indented anew
		return strings.Contains(strings.Join(strings.Fields(text), " "), strings.Join(strings.Fields(e.value), " "))
	}
	return strings.Contains(text, e.value)
}

func (e Exposure) String() string {
	if e.Secret.Name == "" {
		return fmt.Sprintf("%s holds the value %s", e.In, e.Key)
	}
	return fmt.Sprintf("%s repeats the value of %s in %s", e.In, e.Key, e.Secret)
}

// exposures finds those of the Secrets' credentials, and of the given ones. A short value, or one that is part of a
// name, would match by chance.
func exposures(
	rendered []manifest.Manifest,
	given []redact.Credential,
	find func(map[string]any) []redact.Credential,
) (found []Exposure) {
	var credentials []Exposure
	var names strings.Builder
	add := func(secret object.Ref, key string, c redact.Credential) {
		if len(strings.TrimSpace(c.Value)) >= 8 && !c.Doubtful &&
			!slices.ContainsFunc(
				credentials,
				func(e Exposure) bool { return e.value == c.Value && (c.Common || !e.common) },
			) {
			credentials = append(
				credentials,
				Exposure{Secret: secret, Key: key, value: c.Value, common: c.Common},
				Exposure{Secret: secret, Key: key, value: base64.StdEncoding.EncodeToString([]byte(c.Value))},
			)
		}
	}

	for _, m := range rendered {
		names.WriteString(m.Key().String() + "\n")
		if !m.Key().IsSecret() {
			fmt.Fprintln(&names, redact.SecretNames(m.Object))
			continue
		}

		entries := object.Entries(m.Object)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			names.WriteString(key + "\n")
			for _, credential := range find(map[string]any{key: entries[key]}) {
				add(m.Ref(), key, credential)
			}
		}
	}

	for _, credential := range slices.SortedFunc(slices.Values(given), func(a, b redact.Credential) int { return strings.Compare(a.Key, b.Key) }) {
		add(object.Ref{}, credential.Key, credential)
	}

	credentials = slices.DeleteFunc(
		credentials,
		func(e Exposure) bool { return strings.Contains(names.String(), e.value) },
	)

	told := map[string]bool{}
	for _, m := range rendered {
		if len(credentials) == 0 || m.Key().IsSecret() || m.Key().IsCRD() {
			continue
		}

		object.Walk(m.Object.Object, func(_ object.Path, value any) bool {
			text, _ := value.(string)
			for i := 0; text != "" && i < len(credentials); i++ {
				e := credentials[i]
				if !e.isIn(text) {
					continue
				}

				e.In = m.Ref()
				if !told[e.String()] {
					told[e.String()] = true
					found = append(found, e)
				}
			}
			return true
		})
	}

	return found
}
