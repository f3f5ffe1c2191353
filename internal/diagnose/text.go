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
	"github.com/rehearse/rehearse/internal/manifest"
	"github.com/rehearse/rehearse/internal/object"
)

var (
	// exponent matches a whole number as Go prints a float: 1e+06, 8.388608e+06.
	exponent = regexp.MustCompile(`(?:^|[^\d.+])([1-9]\.\d*[1-9]e\+(?:0[6-9]|1\d|20))|(?:^|[^\w.+])([1-9]e\+(?:0[6-9]|1\d|20))`)
	// goSyntax matches what Go's printing leaves of a value that a template gave the wrong verb, or none.
	goSyntax = regexp.MustCompile(`%![a-z]\((?:<nil>|\w+=[^)]*)\)|(?m:(?:^|[:=] ?"?)(?:\[?map\[\w[^\]\n]*:[^\n]*\]|<nil>)"?$)`)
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
			match[1] += match[2]
			number, _ := strconv.ParseFloat(match[1], 64)
			s.report(finding.ExponentNumber, ref.String()+path.String(), ref, path,
				fmt.Sprintf("%s holds %s in %s: Helm reads %s from a values file as a float, and prints it so.", ref, public(match[1]), path, public(strconv.FormatFloat(number, 'f', -1, 64))),
				finding.ExponentNumber.Remedy).Text = match[1]
		}
	}
	if strings.Contains(text, "%!") || strings.Contains(text, "map[") || strings.Contains(text, "<nil>") {
		if match := strings.Trim(goSyntax.FindString(text), `:= "`); match != "" {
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
	if item.File == "" || s.checkedText == item.Text || yaml.Unmarshal([]byte(item.Text), &document) != nil || len(document.Content) == 0 {
		return
	}
	s.checkedText = item.Text // the items of a List share one
	manifest.WalkNodes(document.Content[0], nil, func(path object.Path, node *yaml.Node) {
		if node.Kind != yaml.MappingNode {
			return
		}
		first := map[string]*yaml.Node{}
		joined := len(path) == 0 && countKey(node, "metadata") > 1
		for i := 0; i+1 < len(node.Content); i += 2 {
			key, value := node.Content[i].Value, node.Content[i+1]
			if node.Content[i].Style == 0 && manifest.ReadsAsBoolean(key) {
				s.report(finding.SpellingChanged, item.Key().String()+key, item.Ref(), path.Field(key),
					fmt.Sprintf("%s has the unquoted key %s in %s, which YAML reads as a boolean: the cluster gets \"true\" or \"false\" instead.", item.Ref(), key, orTop(path)),
					finding.SpellingChanged.Remedy)
			}
			earlier, twice := first[key]
			if first[key] = value; !twice || key == "<<" || (joined && key != "metadata") {
				continue
			}
			var a, b any
			_, _ = earlier.Decode(&a), value.Decode(&b) // what does not decode differs
			at := path.Field(key)
			f := s.report(finding.DuplicateYAMLKey, item.Key().String()+at.String(), item.Ref(), at,
				fmt.Sprintf("%s gives the key %s twice in %s, and the later value wins: %s, not %s.", item.Ref(), key, orTop(path), show(item.Key(), at, b), show(item.Key(), at, a)),
				finding.DuplicateYAMLKey.Remedy)
			if lost, named := object.Fields("name").Get(a).(string); named && key == "metadata" && len(path) == 0 {
				f.Severity, f.Fix = finding.Blocked, "Put a line with --- between the objects."
				f.Message = fmt.Sprintf("%s and %s are one YAML document, with no --- between them, so %[1]s is never created.", lost, item.Ref())
			} else if reflect.DeepEqual(a, b) || a == nil {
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

func countKey(node *yaml.Node, key string) (count int) {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			count++
		}
	}
	return count
}

// Respelt reports a value that YAML changed on its way from a values file into a field.
func Respelt(r manifest.Respelling, record *delivery.Record) []finding.Finding {
	s := newScene(record, record.After, nil)
	ref := manifest.Place([]manifest.Manifest{r.Manifest}, record.Namespace, record.After.Kinds.Namespaced)[0].Ref()
	message := fmt.Sprintf("%s gets %s in %s, but the values say %s: unquoted, YAML does not read that as text.", ref, r.Read, r.Path, r.Written)
	if ref.Key().IsSecret() {
		message = fmt.Sprintf("%s gets another text in %s than the values give: unquoted, YAML does not read that as text.", ref, r.Path)
	}
	s.report(finding.SpellingChanged, r.Value, ref, r.Path, message, fmt.Sprintf("Put %s in quotes in the values.", r.Value)).Source = &finding.Source{Value: r.Value}
	return s.findings
}
