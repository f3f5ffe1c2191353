package apply

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// generatedField is a string field whose value differs from one render to the next.
type generatedField struct {
	item delivery.Item
	path object.Path
	// functions are the template functions that it depends on.
	functions []string
	// rendered is the render's value, and live is the cluster's, which may be empty. If encoded is true, the object
	// holds base64 and both are decoded.
	rendered, live string
	encoded        bool
}

func (f *generatedField) isCredential() bool { return f.item.Key().IsSecret() && f.path.Under("data") }

// isReplaced reports whether the render would overwrite a different live value.
func (f *generatedField) isReplaced() bool { return f.live != "" && f.live != f.rendered }

func (f *generatedField) name() string {
	if f.isCredential() {
		return f.path.Last()
	}
	return f.path.String()
}

// generatedFields lists the fields of a record's items that the render's index marks as generated.
func generatedFields(index *bundle.Index, record *delivery.Record, now *snapshot.Snapshot) (fields []*generatedField) {
	byFile := map[string]map[string][]string{}
	for _, entry := range index.Objects {
		byFile[entry.File] = entry.Generated
	}

	for _, secret := range index.Secrets {
		byFile[secret.File] = secret.Generated
	}

	for _, item := range record.Items {
		generated := byFile[item.File]
		if len(generated) == 0 {
			continue
		}

		rendered := object.AsStored(item.Object)
		object.Walk(rendered.Object, func(path object.Path, value any) bool {
			f := &generatedField{item: item, path: slices.Clone(path)}
			text, isText := value.(string)
			if isText && !path.Under("metadata", "name") && f.findFunctions(generated) {
				f.setTexts(text, counterpart(path, rendered, now.Get(item.Key())))
				fields = append(fields, f)
			}
			return true
		})
	}

	return fields
}

// findFunctions sets the field's template functions from the index. It reports whether the index marks the field as
// generated, or a field that encloses it.
func (f *generatedField) findFunctions(generated map[string][]string) (found bool) {
	f.functions, found = generated[f.name()]
	if found || f.isCredential() {
		return found
	}

	for end := len(f.path) - 1; end > 0; end-- {
		f.functions, found = generated[f.path[:end].String()]
		if found {
			return true
		}
	}
	return false
}

func (f *generatedField) setTexts(rendered, live string) {
	f.rendered = rendered
	f.live = live
	f.encoded = f.isCredential() || isPEM(decoded(rendered))
	if f.encoded {
		f.rendered = decoded(rendered)
		f.live = decoded(live)
	}
}

// counterpart returns the string at the same path in the live object, or "". Items of a list are matched by name if
// they have one.
func counterpart(path object.Path, rendered, live *object.Object) string {
	if live == nil {
		return ""
	}

	nameOf := object.Fields("name").Get
	var inRender, inLive any = rendered.Object, live.Object
	for _, step := range path {
		inRender = object.Path{step}.Get(inRender)

		items, isList := inLive.([]any)
		if name, named := nameOf(inRender).(string); isList && named {
			step.Index = slices.IndexFunc(items, func(item any) bool { return nameOf(item) == name })
			if step.Index < 0 {
				return ""
			}
		}

		inLive = object.Path{step}.Get(inLive)
	}

	text, _ := inLive.(string)
	return text
}

// set changes the field in what will be applied.
func (f *generatedField) set(record *delivery.Record, text string) {
	if f.encoded {
		text = encoded(text)
	}

	item := &record.Items[record.Position(f.item.Key())]
	fields := object.MapStrings(object.AsStored(item.Object).Object, func(path object.Path, other string) string {
		if slices.Equal(path, f.path) {
			return text
		}
		return other
	})

	item.Object = &object.Object{Object: fields.(map[string]any)}
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// decoded is "" for a text that is not base64.
func decoded(text string) string {
	plain, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return ""
	}
	return string(plain)
}

func isPEM(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "-----BEGIN ") && strings.HasSuffix(text, "-----")
}
