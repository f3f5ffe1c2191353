package chart

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/rehearse/rehearse/internal/sys/limit"
)

// resultSizes lists the template functions that could take all memory in one call. Each has an estimate of how much
// a call would add to its arguments. Growth over many calls is caught by the limit on the whole render instead.
var resultSizes = map[string]func(args arguments) float64{
	"until":     func(a arguments) float64 { return a.number(0) },
	"untilStep": func(a arguments) float64 { return steps(a.number(0), a.number(1), a.number(2)) },
	"seq":       seqLength,
	"repeat":    func(a arguments) float64 { return a.number(0) * a.length(1) },
	"indent":    indentation,
	"nindent":   indentation,

	"randAlphaNum": func(a arguments) float64 { return a.number(0) },
	"randAlpha":    func(a arguments) float64 { return a.number(0) },
	"randAscii":    func(a arguments) float64 { return a.number(0) },
	"randNumeric":  func(a arguments) float64 { return a.number(0) },
	"randBytes":    func(a arguments) float64 { return a.number(0) },

	"replace":  func(a arguments) float64 { return float64(strings.Count(a.text(2), a.text(0))) * (a.length(1) - 1) },
	"wrapWith": func(a arguments) float64 { return a.length(2) / max(1, a.number(0)) * (a.length(1) - 1) },
	"join":     func(a arguments) float64 { return a.length(1) * (a.length(0) - 1) },
	"printf":   padding,

	"regexReplaceAll":            replacements,
	"regexReplaceAllLiteral":     replacements,
	"mustRegexReplaceAll":        replacements,
	"mustRegexReplaceAllLiteral": replacements,
}

var stockFuncs = sync.OnceValue(func() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	funcs["printf"] = fmt.Sprintf
	return funcs
})

// Bounded returns a copy of funcs in which each template function that could take all memory in one call first checks
// the size of its result.
func Bounded(funcs template.FuncMap) template.FuncMap {
	all := template.FuncMap{}
	maps.Copy(all, funcs)

	for name, resultSize := range resultSizes {
		inner, replaced := funcs[name]
		if !replaced {
			inner = stockFuncs()[name]
		}
		all[name] = withSizeCheck(name, reflect.ValueOf(inner), resultSize)
	}
	return all
}

// withSizeCheck wraps a function and keeps its type, because a template converts the arguments by that type.
func withSizeCheck(name string, inner reflect.Value, resultSize func(arguments) float64) any {
	return reflect.MakeFunc(inner.Type(), func(args []reflect.Value) []reflect.Value {
		if math.Abs(resultSize(args)) > limit.Items {
			// text/template recovers the panic, and returns it as the template's error.
			panic(limit.Error{
				What:   "the result of " + name,
				Limit:  fmt.Sprint(limit.Items, " items"),
				Remedy: "Give it a smaller number",
			})
		}

		if inner.Type().IsVariadic() {
			return inner.CallSlice(args)
		}
		return inner.Call(args)
	}).Interface()
}

// arguments are those of one call. The variadic ones are one slice.
type arguments []reflect.Value

func (a arguments) number(i int) float64 { return float64(a[i].Int()) }
func (a arguments) text(i int) string    { return a[i].String() }

func (a arguments) length(i int) float64 {
	v := reflect.ValueOf(a[i].Interface())
	if v.Kind() != reflect.String && v.Kind() != reflect.Slice {
		return 0
	}
	return float64(v.Len())
}

func steps(start, stop, step float64) float64 {
	if step == 0 {
		return 0
	}
	return (stop - start) / step
}

func seqLength(a arguments) float64 {
	switch n := a[0].Interface().([]int); len(n) {
	case 1:
		return float64(n[0])
	case 2:
		return steps(float64(n[0]), float64(n[1]), 1)
	case 3:
		return steps(float64(n[0]), float64(n[2]), float64(n[1]))
	}
	return 0
}

func indentation(a arguments) float64 { return a.number(0) * float64(1+strings.Count(a.text(1), "\n")) }

var verb = regexp.MustCompile(`%[-+# 0]*(\[\d+\])?(\*|\d*)\.?(\*|\d*)`)

// padding adds up the widths in a printf format, and the size of each argument that the format reuses by its index.
func padding(a arguments) (total float64) {
	const maxWidth = 1e6 // the limit in package fmt
	if !strings.ContainsAny(a.text(0), "[*0123456789") {
		return 0
	}

	longest := 0
	for _, value := range a[1].Interface().([]any) {
		text, _ := value.(string)
		longest = max(longest, len(text))
	}

	for _, match := range verb.FindAllStringSubmatch(a.text(0), -1) {
		if match[1] != "" {
			total += float64(longest)
		}

		for _, width := range match[2:] {
			n, _ := strconv.ParseFloat(width, 64)
			if width == "*" {
				n = maxWidth / 100
			}
			total += min(n, maxWidth)
		}
	}

	return total
}

// replacements estimates what a regular expression's replacements add. To save time, it counts the matches only if
// the worst case exceeds the limit.
func replacements(a arguments) float64 {
	each := a.length(2) - 1
	if worst := (a.length(1) + 1) * each; worst <= limit.Items {
		return 0
	}

	pattern, err := regexp.Compile(a.text(0))
	if err != nil {
		return 0
	}

	enoughToExceed := int(limit.Items/each) + 1
	matches := pattern.FindAllStringIndex(a.text(1), enoughToExceed)
	return float64(len(matches)) * each
}
