package diagnose

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/delivery"
	"github.com/rehearse/rehearse/internal/finding"
	"github.com/rehearse/rehearse/internal/object"
)

var (
	// exponent matches a whole number as Go prints a float: 1e+06, 8.388608e+06.
	exponent = regexp.MustCompile(`(?:^|[^\w.+])([1-9](?:\.\d*[1-9])?e\+(?:0[6-9]|1\d|20))`)
	// goSyntax matches what Go's printing leaves of a value that a template gave the wrong verb, or none.
	goSyntax = regexp.MustCompile(`%![a-z]\((?:<nil>|\w+=[^)]*)\)|^\[?map\[\w[^\]\n]*:[^\n]*\]$`)
)

// text finds faults in what templates wrote that installers pass over in silence. The text is the same in
// every later phase, unless the chart is another.
func (s *scene) text() {
	if s.Phase != delivery.Install {
		return
	}
	seen := map[object.Key]delivery.Item{}
	for _, item := range s.Items {
		if !item.Delivered() {
			continue
		}
		s.textOf(item)
		if earlier, twice := seen[item.Key()]; twice && item.Key().Name != "" && earlier.Role == delivery.Ordinary && item.Role == delivery.Ordinary {
			s.duplicateObject(earlier, item)
		}
		seen[item.Key()] = item
	}
}

func (s *scene) duplicateObject(first, second delivery.Item) {
	where := ""
	if first.File != "" {
		where = fmt.Sprintf(", by %s and by %s", first.File, second.File)
	}
	f := s.report(finding.DuplicateObject, second.Key().String(), second.Ref(), object.Fields("metadata", "name"),
		fmt.Sprintf("%s is rendered twice%s, and only one survives.", second.Ref(), where), finding.DuplicateObject.Remedy)
	if reflect.DeepEqual(first.Object.Object, second.Object.Object) {
		f.Severity = finding.Watch
	}
}

func (s *scene) renderedTwice(key object.Key) bool {
	count := 0
	for _, item := range s.Items {
		if item.Role == delivery.Ordinary && item.Key() == key {
			count++
		}
	}
	return count > 1
}

func (s *scene) textOf(item delivery.Item) {
	if item.Key().IsCRD() {
		return // its descriptions are prose, and its size is most of a render
	}
	s.duplicateKeys(item)
	ref := item.Ref()
	object.Walk(item.Object.Object, func(path object.Path, value any) bool {
		if name := path.Last(); len(path) > 0 && path[len(path)-1].Field != "" && strings.Contains(name, "\r") {
			s.carriageReturn(ref, path, "the key "+strings.TrimSpace(name), "")
		}
		if text, ok := value.(string); ok {
			if ref.Key().IsSecret() && len(path) == 2 && path.Under("data") {
				text = object.Entries(item.Object)[path.Last()]
			}
			s.scalar(ref, path, text)
		}
		return true
	})
}

func (s *scene) scalar(ref object.Ref, path object.Path, text string) {
	public := func(part string) string {
		if ref.Key().IsSecret() && !path.Under("metadata") {
			return "a value"
		}
		return part
	}
	if strings.HasSuffix(text, "\r") && !strings.Contains(text, "\n") && !path.Under("binaryData") && isText(text) {
		s.carriageReturn(ref, path, fmt.Sprintf("%s in %s", public(strconv.Quote(text)), path), text)
	}
	if strings.Contains(text, "e+") && !isSource(text) {
		if match := exponent.FindStringSubmatch(text); match != nil {
			number, _ := strconv.ParseFloat(match[1], 64)
			s.report(finding.ExponentNumber, ref.String()+path.String(), ref, path,
				fmt.Sprintf("%s holds %s in %s: Helm reads %s from a values file as a float, and prints it so.", ref, public(match[1]), path, public(strconv.FormatFloat(number, 'f', -1, 64))),
				finding.ExponentNumber.Remedy).Text = match[1]
		}
	}
	if strings.Contains(text, "%!") || strings.Contains(text, "map[") {
		if match := goSyntax.FindString(text); match != "" {
			f := s.report(finding.WrongType, ref.String()+path.String(), ref, path,
				fmt.Sprintf("%s holds %s in %s, which is how Go prints a value of another type than the template expects.", ref, public(match), path), finding.WrongType.Remedy)
			f.Severity, f.Text = finding.Watch, match
		}
	}
}

// isSource recognises dashboards and alert rules, whose numbers people and other tools write with exponents.
func isSource(text string) bool {
	return strings.Contains(text, `"expr"`) || strings.Contains(text, `"datasource"`)
}

func isText(text string) bool {
	return !strings.ContainsFunc(strings.TrimSpace(text), func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' })
}

func (s *scene) carriageReturn(ref object.Ref, path object.Path, where, text string) {
	f := s.report(finding.CarriageReturn, ref.String(), ref, path,
		fmt.Sprintf("%s has a carriage return at the end of %s, from a file with Windows line endings.", ref, where), finding.CarriageReturn.Remedy)
	f.Severity, f.Text = finding.Watch, text
}

func (s *scene) duplicateKeys(item delivery.Item) {
	var document yaml.Node
	if item.InList || item.File == "" || yaml.Unmarshal([]byte(item.Text), &document) != nil || len(document.Content) == 0 {
		return
	}
	walkNodes(document.Content[0], nil, func(path object.Path, node *yaml.Node) {
		if node.Kind != yaml.MappingNode {
			return
		}
		first := map[string]*yaml.Node{}
		for i := 0; i+1 < len(node.Content); i += 2 {
			key, value := node.Content[i].Value, node.Content[i+1]
			earlier, twice := first[key]
			if first[key] = value; !twice || key == "<<" {
				continue
			}
			var a, b any
			_, _ = earlier.Decode(&a), value.Decode(&b) // what does not decode differs
			at := path.Field(key)
			f := s.report(finding.DuplicateYAMLKey, item.Key().String()+at.String(), item.Ref(), at,
				fmt.Sprintf("%s gives the key %s twice in %s, and the later value wins: %s, not %s.", item.Ref(), key, orTop(path), show(item.Key(), at, b), show(item.Key(), at, a)),
				finding.DuplicateYAMLKey.Remedy)
			if reflect.DeepEqual(a, b) || a == nil {
				f.Severity, f.Cause = finding.Note, key
				f.Message = fmt.Sprintf("%s gives the key %s twice in %s. Nothing is lost, but Kustomize and Flux refuse such YAML.", item.Ref(), key, orTop(path))
			}
		}
	})
}

func orTop(path object.Path) string {
	if len(path) == 0 {
		return "its top level"
	}
	return path.String()
}
