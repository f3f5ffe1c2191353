package redact

import (
	"io"
	"reflect"
	"regexp"
	"strings"
)

// Writer is the last filter on everything that a command prints. It masks the credentials in URLs, and the
// credentials that were given on the command line. Each Write must hold whole lines.
type Writer struct {
	io.Writer
	forms []string
}

var assignments = regexp.MustCompile(`(?s)(?:\\.|\{[^}]*\}|[^,])+`)

// Assignments splits the argument of Helm's --set into its assignments.
func Assignments(text string) []string { return assignments.FindAllString(text, -1) }

// NewWriter learns the credentials in a command's arguments. One that is short or looks like a name is masked only
// if words is true, because it would also match keys and results in structured output.
func NewWriter(to io.Writer, args []string, words bool) *Writer {
	line := make([]any, len(args))
	for i, arg := range args {
		line[i] = arg
	}

	redactor := New()
	for _, c := range Credentials(map[string]any{"args": line}) {
		isDistinctive := len(c.Value) >= wordLength && !slug.MatchString(c.Value)
		if words || isDistinctive {
			redactor.secrets[c.Value] = true
		}
	}
	return &Writer{Writer: to, forms: redactor.spellings()}
}

func (w *Writer) Write(text []byte) (int, error) {
	masked := maskForms(URLs(string(text)), w.forms)
	if _, err := io.WriteString(w.Writer, masked); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Within masks, in place, the credentials in the URLs of every text that a result holds. Call it before a result
// is sealed or laid out.
func Within(result any) { within(reflect.ValueOf(result)) }

func within(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if masked := URLs(v.String()); v.CanSet() && masked != v.String() {
			v.SetString(masked)
		}
	case reflect.Pointer:
		within(v.Elem())
	case reflect.Interface:
		if !v.IsNil() && v.CanSet() {
			v.Set(maskedCopy(v.Elem()))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !strings.HasPrefix(field.Tag.Get("json"), "-") {
				within(value)
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		for i := range v.Len() {
			within(v.Index(i))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			v.SetMapIndex(key, maskedCopy(v.MapIndex(key)))
		}
	}
}

// maskedCopy returns a masked copy of a value that reflection cannot change in place.
func maskedCopy(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	within(copied)
	return copied
}
