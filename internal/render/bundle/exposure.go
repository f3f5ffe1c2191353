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

// Exposure is a credential that appears in an object other than a Secret.
type Exposure struct {
	In object.Ref `json:"in"`
	// Secret is the Secret that also holds the credential, under Key. If it is empty, Key names a chart's value.
	Secret object.Ref `json:"secret,omitzero"`
	Key    string     `json:"key"`
	value  string
	common bool
}

// isIn reports whether a text holds the credential. A common word counts only as the password of a URL.
func (e Exposure) isIn(text string) bool {
	if e.common {
		return strings.Contains(text, ":"+e.value+"@")
	}
	if strings.Contains(e.value, "\n") { // a template may have changed the indentation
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

// minCredentialLength is the length below which a credential would match other text by chance.
const minCredentialLength = 8

// credentialFinder picks the credentials out of a Secret's entries.
type credentialFinder func(map[string]any) []redact.Credential

// exposures finds where other objects repeat a credential of one of the render's Secrets, or a given credential.
func exposures(rendered []manifest.Manifest, given []redact.Credential, find credentialFinder) (found []Exposure) {
	credentials := searchableCredentials(rendered, given, find)
	if len(credentials) == 0 {
		return nil
	}

	reported := map[string]bool{}
	for _, m := range rendered {
		if m.Key().IsSecret() || m.Key().IsCRD() {
			continue
		}

		eachText(m, func(text string) {
			if text == "" {
				return
			}

			for _, e := range credentials {
				if !e.isIn(text) {
					continue
				}

				e.In = m.Ref()
				if !reported[e.String()] {
					reported[e.String()] = true
					found = append(found, e)
				}
			}
		})
	}

	return found
}

// searchableCredentials lists the credentials to look for, as exposures whose In is not set yet. It leaves out a
// credential that is part of a name in the render, because that would match by chance.
func searchableCredentials(rendered []manifest.Manifest, given []redact.Credential, find credentialFinder) []Exposure {
	var credentials []Exposure
	var names strings.Builder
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
				credentials = appendCredential(credentials, m.Ref(), key, credential)
			}
		}
	}

	byKey := func(a, b redact.Credential) int { return strings.Compare(a.Key, b.Key) }
	for _, credential := range slices.SortedFunc(slices.Values(given), byKey) {
		credentials = appendCredential(credentials, object.Ref{}, credential.Key, credential)
	}

	isPartOfName := func(e Exposure) bool { return strings.Contains(names.String(), e.value) }
	return slices.DeleteFunc(credentials, isPartOfName)
}

// appendCredential adds a credential in plain text and in base64, unless it is short, doubtful or already covered.
func appendCredential(credentials []Exposure, secret object.Ref, key string, c redact.Credential) []Exposure {
	if len(strings.TrimSpace(c.Value)) < minCredentialLength || c.Doubtful {
		return credentials
	}

	// An entry for a common word matches only in URLs, so it does not cover a credential that must match anywhere.
	covers := func(e Exposure) bool { return e.value == c.Value && (c.Common || !e.common) }
	if slices.ContainsFunc(credentials, covers) {
		return credentials
	}

	plain := Exposure{Secret: secret, Key: key, value: c.Value, common: c.Common}
	encoded := Exposure{Secret: secret, Key: key, value: base64.StdEncoding.EncodeToString([]byte(c.Value))}
	return append(credentials, plain, encoded)
}
