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

// generatedField is a text in an object that each render makes anew.
type generatedField struct {
	item delivery.Item
	path object.Path
	// functions are the template functions that it depends on.
	functions []string
	// made is the render's text and live the cluster's, which may be empty. Both are decoded if encoded is true.
	made, live string
	encoded    bool
}

func (f *generatedField) isCredential() bool { return f.item.Key().IsSecret() && f.path.Under("data") }

// isReplaced reports whether the render would overwrite another text.
func (f *generatedField) isReplaced() bool { return f.live != "" && f.live != f.made }

func (f *generatedField) name() string {
	if f.isCredential() {
		return f.path.Last()
	}
	return f.path.String()
}

// generatedFields lists those of a record's items, by what the render's index says.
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

		made := object.AsStored(item.Object)
		object.Walk(made.Object, func(path object.Path, value any) bool {
			f := &generatedField{item: item, path: slices.Clone(path)}
			text, isText := value.(string)
			if isText && !path.Under("metadata", "name") && f.findFunctions(generated) {
				f.setTexts(text, counterpart(path, made, now.Get(item.Key())))
				fields = append(fields, f)
			}
			return true
		})
	}

	return fields
}

// findFunctions reports whether the index calls the field generated, or a field around it.
func (f *generatedField) findFunctions(generated map[string][]string) (found bool) {
	f.functions, found = generated[f.name()]
	for end := len(f.path) - 1; !found && end > 0 && !f.isCredential(); end-- {
		f.functions, found = generated[f.path[:end].String()]
	}
	return found
}

func (f *generatedField) setTexts(made, live string) {
	f.made = made
	f.live = live
	f.encoded = f.isCredential() || isPEM(decoded(made))
	if f.encoded {
		f.made = decoded(made)
		f.live = decoded(live)
	}
}

// counterpart is the text at the same place in the live object, or "". Items of a list go by their names.
func counterpart(path object.Path, made, live *object.Object) string {
	if live == nil {
		return ""
	}

	nameOf := object.Fields("name").Get
	var ours, theirs any = made.Object, live.Object
	for _, step := range path {
		ours = object.Path{step}.Get(ours)

		items, isList := theirs.([]any)
		if name, named := nameOf(ours).(string); isList && named {
			step.Index = slices.IndexFunc(items, func(item any) bool { return nameOf(item) == name })
			if step.Index < 0 {
				return ""
			}
		}

		theirs = object.Path{step}.Get(theirs)
	}

	text, _ := theirs.(string)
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
