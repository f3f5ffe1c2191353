package experiment

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// random lists the template functions that give another result each time.
var random = []string{
	"randAlphaNum",
	"randAlpha",
	"randNumeric",
	"randAscii",
	"randBytes",
	"randInt",
	"uuidv4",
	"shuffle",
	"genPrivateKey",
	"genCA",
	"genCAWithKey",
	"genSelfSignedCert",
	"genSelfSignedCertWithKey",
	"genSignedCert",
	"genSignedCertWithKey",
	"htpasswd",
	"bcrypt",
	"encryptAES",
}

// later moves a time so that every part of it changes, from the second to the year.
const later = 400*24*time.Hour + time.Hour + time.Minute + time.Second

// pinned takes the place of the function that varies. Then all calls with the same arguments give one result, so that
// a call which only one of two renders makes shifts no other.
const pinned = "(pinned)"

// tape makes a render repeatable: each call of a random function gives what the same call gave before.
type tape struct {
	now time.Time

	mu      sync.Mutex
	results map[string][]reflect.Value
}

func newTape() *tape { return &tape{now: time.Now(), results: map[string][]reflect.Value{}} }

// play returns template functions for one render, in which only vary gives new results.
// called collects the names of those that the render uses.
func (t *tape) play(vary string, called map[string]bool) template.FuncMap {
	funcs := ordered(vary == "keys", vary == "values", called)
	funcs["now"] = func() time.Time {
		called["now"] = true
		if vary == "now" {
			return t.now.Add(later)
		}
		return t.now
	}

	counts := map[string]int{}
	real := sprig.TxtFuncMap()
	for _, name := range random {
		function := reflect.ValueOf(real[name])
		funcs[name] = reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
			called[name] = true
			call := name
			for _, arg := range args {
				call += fmt.Sprintf(" %v", arg.Interface())
			}

			if vary != pinned {
				counts[call]++
			}

			before := t.replay(fmt.Sprintf("%s #%d", call, counts[call]), function, args)
			if name != vary {
				return before
			}

			// A short random value can come out the same by chance.
			fresh := function.Call(args)
			for tries := 0; tries < 50 && reflect.DeepEqual(fresh[0].Interface(), before[0].Interface()); tries++ {
				fresh = function.Call(args)
			}
			return fresh
		}).Interface()
	}

	return funcs
}

func (t *tape) replay(call string, function reflect.Value, args []reflect.Value) []reflect.Value {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.results[call] == nil {
		t.results[call] = function.Call(args)
	}
	return t.results[call]
}

// ordered replaces the functions that list a map in Go's random order by ones with a fixed order.
func ordered(reverseKeys, reverseValues bool, called map[string]bool) template.FuncMap {
	sorted := func(dict map[string]any, reverse bool) []string {
		return slices.SortedFunc(maps.Keys(dict), func(a, b string) int {
			if reverse {
				a, b = b, a
			}
			return strings.Compare(a, b)
		})
	}

	return template.FuncMap{
		"keys": func(dicts ...map[string]any) []string {
			all := []string{}
			for _, dict := range dicts {
				called["keys"] = called["keys"] || len(dict) > 1
				all = append(all, sorted(dict, reverseKeys)...)
			}
			return all
		},
		"values": func(dict map[string]any) []any {
			all := []any{}
			called["values"] = called["values"] || len(dict) > 1
			for _, key := range sorted(dict, reverseValues) {
				all = append(all, dict[key])
			}
			return all
		},
	}
}

// Again returns template functions for a render that repeats an earlier one. What could by chance come out
// the same within one run, the clock and the order of a map, comes out otherwise.
func Again(again bool) template.FuncMap {
	funcs := ordered(again, again, map[string]bool{})
	if again {
		funcs["now"] = func() time.Time { return time.Now().Add(later) }
	}
	return funcs
}
