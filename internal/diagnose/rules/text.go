package rules

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Faults in what templates wrote, which installers pass over in silence. They are looked for at the install alone: the
// text is the same in every later phase, unless the chart is another.

// eachText makes a Check of a function that reads one rendered item.
func eachText(check func(View, delivery.Item) []Finding) func(View) []Finding {
	return eachItemAt(delivery.Install, func(v View, item delivery.Item) []Finding {
		if !item.Delivered() || !hasTextToCheck(item) {
			return nil
		}
		return check(v, item)
	})
}

// hasTextToCheck is false for a CRD. Its descriptions are prose, and its size is most of a render.
func hasTextToCheck(item delivery.Item) bool { return !item.Key().IsCRD() }

// faultsInText is what all these rules find in one item, in any phase.
func faultsInText(v View, item delivery.Item) []Finding {
	if !hasTextToCheck(item) {
		return nil
	}

	return slices.Concat(
		SpellingChanged.inAll(v.Record, booleanKeys(v, item)),
		DuplicateYAMLKey.inAll(v.Record, duplicateKeys(v, item)),
		CarriageReturn.inAll(v.Record, carriageReturns(v, item)),
		ExponentNumber.inAll(v.Record, exponents(v, item)),
		WrongType.inAll(v.Record, goSyntaxInText(v, item)),
	)
}

// walkTexts visits each field of an item with its text, which is empty if its value is no string. A Secret's data is
// decoded.
func walkTexts(item delivery.Item, visit func(path object.Path, text string)) {
	var entries map[string]string
	if item.Key().IsSecret() {
		entries = object.Entries(item.Object)
	}

	object.Walk(item.Object.Object, func(path object.Path, value any) bool {
		text, isString := value.(string)
		if isString && item.Key().IsSecret() && len(path) == 2 && path.Under("data") {
			text = entries[path.Last()]
		}

		visit(path, text)
		return true
	})
}

// unlessSecret returns a part of a field's text as a message may show it.
func unlessSecret(item delivery.Item, path object.Path, part string) string {
	if item.Key().IsSecret() && !path.Under("metadata") {
		return "a value"
	}
	return part
}

var CarriageReturn = define(Rule{
	ID:       "carriage-return",
	Severity: finding.Blocked,
	Topic:    mechanics,
	Meaning: "A template with Windows line endings leaks a carriage return into a name, key or one-line value. It " +
		"is `watch` if the API server accepts the object.",
	Remedy: "Save the templates with Unix line endings, or `trim` the text.",
	Check:  eachText(carriageReturns),
})

func carriageReturns(_ View, item delivery.Item) (found []Finding) {
	report := func(path object.Path, where, text string) {
		found = append(found, Finding{
			Severity: finding.Watch,
			Cause:    item.Ref().String(),
			Object:   new(item.Ref()),
			Path:     path,
			Text:     text,
			Message: fmt.Sprintf("%s has a carriage return at the end of %s, from a file with Windows line endings.",
				item.Ref(), where),
		})
	}

	walkTexts(item, func(path object.Path, text string) {
		if endsInField(path) && strings.Contains(path.Last(), "\r") {
			report(path, "the key "+strings.TrimSpace(path.Last()), "")
		}

		isOneLine := strings.HasSuffix(text, "\r") && !strings.Contains(text, "\n")
		if isOneLine && !path.Under("binaryData") && isPrintable(text) {
			report(path, fmt.Sprintf("%s in %s", unlessSecret(item, path, strconv.Quote(text)), path), text)
		}
	})
	return found
}

func isPrintable(text string) bool {
	isBinary := func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError }
	return !strings.ContainsFunc(strings.TrimSpace(text), isBinary)
}

var ExponentNumber = define(Rule{
	ID:       "number-in-exponent-form",
	Severity: finding.Watch,
	Topic:    mechanics,
	Meaning: "Helm reads numbers in values files as floats, and prints those of a million or more like " +
		"`8.388608e+06`. Every installer delivers that, and most programs cannot read it.",
	Remedy: "Pass the value through `int64`.",
	Check:  eachText(exponents),
})

// exponent matches a whole number as Go prints a float: 1e+06, 8.388608e+06.
var exponent = regexp.MustCompile(
	`(?:^|[^\d.+])([1-9]\.\d*[1-9]e\+(?:0[6-9]|1\d|20))|(?:^|[^\w.+])([1-9]e\+(?:0[6-9]|1\d|20))`)

func exponents(v View, item delivery.Item) (found []Finding) {
	walkTexts(item, func(path object.Path, text string) {
		if !strings.Contains(text, "e+") || isDashboard(text) {
			return
		}

		for _, match := range exponent.FindAllStringSubmatch(text, -1) {
			printed := match[1] + match[2]
			if v.Lab.Spells(v.Conditions, item.Key(), printed) {
				continue
			}

			number, _ := strconv.ParseFloat(printed, 64)
			meant := strconv.FormatFloat(number, 'f', -1, 64)
			found = append(found, Finding{
				Cause:  item.Ref().String() + path.String(),
				Object: new(item.Ref()),
				Path:   path,
				Text:   printed,
				Message: fmt.Sprintf(
					"%s holds %s in %s: Helm reads %s from a values file as a float, and prints it so.",
					item.Ref(),
					unlessSecret(item, path, printed),
					path,
					unlessSecret(item, path, meant),
				),
			})
			return
		}
	})
	return found
}

// isDashboard recognises dashboards and alert rules, whose numbers people and other tools write with exponents.
func isDashboard(text string) bool {
	return strings.Contains(text, `"expr"`) || strings.Contains(text, `"datasource"`)
}

var WrongType = define(Rule{
	ID:       "wrong-type",
	Severity: finding.Blocked,
	Topic:    mechanics,
	Meaning: "YAML read an unquoted word or number, such as `Off`, `no` or `8080`, as another type than the field " +
		"takes. Inside text, `%!s(` and `map[` show a value that was printed as Go prints it; that is `watch`.",
	Remedy: "Pass the value through `quote`, `toYaml` or `toString`.",
	Check:  eachText(goSyntaxInText),
})

// goSyntax matches what Go's printing leaves of a value that a template gave the wrong verb, or none.
var goSyntax = regexp.MustCompile(
	`%![a-z]\((?:<nil>|\w+=[^)]*)\)|(?m:(?:^|[:=] ?"?)(?:\[?map\[\w[^\]\n]*:[^\n]*\]|<nil>)"?$)`)

func goSyntaxInText(_ View, item delivery.Item) (found []Finding) {
	walkTexts(item, func(path object.Path, text string) {
		// The pattern is slow, and most texts are long.
		if !strings.Contains(text, "%!") && !strings.Contains(text, "map[") && !strings.Contains(text, "<nil>") {
			return
		}

		printed := strings.Trim(goSyntax.FindString(text), `:= "`)
		if printed == "" {
			return
		}

		found = append(found, Finding{
			Severity: finding.Watch,
			Cause:    item.Ref().String() + path.String(),
			Object:   new(item.Ref()),
			Path:     path,
			Text:     printed,
			Message: fmt.Sprintf(
				"%s holds %s in %s, which is how Go prints a value of another type than the template expects.",
				item.Ref(), unlessSecret(item, path, printed), path),
		})
	})
	return found
}

var DuplicateObject = define(Rule{
	ID:       "duplicate-object",
	Severity: finding.Blocked,
	Topic:    mechanics,
	Meaning: "Two rendered objects share a kind, namespace and name, so only one survives. It is `watch` if they " +
		"are the same.",
	Remedy: "Give each its own name. Look for `trunc`.",
	Check:  duplicateObjects,
})

func duplicateObjects(v View) (found []Finding) {
	if v.Phase != delivery.Install {
		return nil
	}

	seen := map[object.Key]delivery.Item{}
	for position, item := range v.Items {
		if !item.Delivered() {
			continue
		}

		earlier, twice := seen[item.Key()]
		seen[item.Key()] = item

		if twice && item.Key().Name != "" && earlier.Role == delivery.Ordinary && item.Role == delivery.Ordinary {
			f := duplicateObject(earlier, item)
			f.Position = position
			found = append(found, f)
		}
	}
	return found
}

func duplicateObject(earlier, later delivery.Item) Finding {
	where := ""
	if earlier.File != "" {
		where = fmt.Sprintf(", by %s and by %s", earlier.File, later.File)
	}

	f := Finding{
		Cause:   later.Key().String(),
		Object:  new(later.Ref()),
		Path:    object.Fields("metadata", "name"),
		Message: fmt.Sprintf("%s is rendered twice%s, and only one survives.", later.Ref(), where),
	}

	if reflect.DeepEqual(earlier.Object.Object, later.Object.Object) {
		f.Severity = finding.Watch
	}
	return f
}
