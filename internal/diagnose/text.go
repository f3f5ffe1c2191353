package diagnose

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

var (
	// exponent matches a whole number as Go prints a float: 1e+06, 8.388608e+06.
	exponent = regexp.MustCompile(
		`(?:^|[^\d.+])([1-9]\.\d*[1-9]e\+(?:0[6-9]|1\d|20))|(?:^|[^\w.+])([1-9]e\+(?:0[6-9]|1\d|20))`,
	)
	// goSyntax matches what Go's printing leaves of a value that a template gave the wrong verb, or none.
	goSyntax = regexp.MustCompile(
		`%![a-z]\((?:<nil>|\w+=[^)]*)\)|(?m:(?:^|[:=] ?"?)(?:\[?map\[\w[^\]\n]*:[^\n]*\]|<nil>)"?$)`,
	)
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
		if earlier, twice := seen[item.Key()]; twice && item.Key().Name != "" && earlier.Role == delivery.Ordinary &&
			item.Role == delivery.Ordinary {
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
	f := s.report(
		finding.DuplicateObject,
		second.Key().String(),
		second.Ref(),
		object.Fields("metadata", "name"),
		fmt.Sprintf(
			"%s is rendered twice%s, and only one survives.",
			second.Ref(),
			where,
		),
		finding.DuplicateObject.Remedy,
	)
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
		for _, match := range exponent.FindAllStringSubmatch(text, -1) {
			match[1] += match[2]
			if s.lab.Spells(s.Conditions, ref.Key(), match[1]) {
				continue
			}
			number, _ := strconv.ParseFloat(match[1], 64)
			s.report(finding.ExponentNumber, ref.String()+path.String(), ref, path,
				fmt.Sprintf("%s holds %s in %s: Helm reads %s from a values file as a float, and prints it so.", ref, public(match[1]), path, public(strconv.FormatFloat(number, 'f', -1, 64))),
				finding.ExponentNumber.Remedy).Text = match[1]
			break
		}
	}

	if strings.Contains(text, "%!") || strings.Contains(text, "map[") || strings.Contains(text, "<nil>") {
		if match := strings.Trim(goSyntax.FindString(text), `:= "`); match != "" {
			f := s.report(
				finding.WrongType,
				ref.String()+path.String(),
				ref,
				path,
				fmt.Sprintf(
					"%s holds %s in %s, which is how Go prints a value of another type than the template expects.",
					ref,
					public(match),
					path,
				),
				finding.WrongType.Remedy,
			)
			f.Severity = finding.Watch
			f.Text = match
		}
	}
}

// isSource recognises dashboards and alert rules, whose numbers people and other tools write with exponents.
func isSource(text string) bool {
	return strings.Contains(text, `"expr"`) || strings.Contains(text, `"datasource"`)
}

func isText(text string) bool {
	return !strings.ContainsFunc(
		strings.TrimSpace(text),
		func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' },
	)
}

func (s *scene) carriageReturn(ref object.Ref, path object.Path, where, text string) {
	f := s.report(
		finding.CarriageReturn,
		ref.String(),
		ref,
		path,
		fmt.Sprintf(
			"%s has a carriage return at the end of %s, from a file with Windows line endings.",
			ref,
			where,
		),
		finding.CarriageReturn.Remedy,
	)
	f.Severity = finding.Watch
	f.Text = text
}
