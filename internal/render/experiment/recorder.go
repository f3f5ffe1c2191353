package experiment

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// randomFuncs lists the template functions that give a different result each time.
var randomFuncs = []string{
	"randAlphaNum", "randAlpha", "randNumeric", "randAscii", "randBytes", "randInt", "uuidv4", "shuffle",
	"genPrivateKey", "genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey",
	"genSignedCert", "genSignedCertWithKey", "htpasswd", "bcrypt", "encryptAES",
}

// clockShift moves a time so that every part of it changes, from the second to the year.
const clockShift = 400*24*time.Hour + time.Hour + time.Minute + time.Second

// pinned is a special value for the name of the function to vary. With it, all calls with the same arguments give the
// same result. A call that only one of two renders makes then does not shift the results of the calls after it.
const pinned = "(pinned)"

// recorder makes a render repeatable: each call of a random function gives what the same call gave before.
type recorder struct {
	now time.Time

	mu      sync.Mutex
	results map[string][]reflect.Value
}

func newRecorder() *recorder {
	return &recorder{now: time.Now(), results: map[string][]reflect.Value{}}
}

// templateFuncs returns the template functions for one render, in which only the function named vary gives new
// results. The names of the functions that the render uses are collected in called.
func (r *recorder) templateFuncs(vary string, called map[string]bool) template.FuncMap {
	funcs := orderedMapFuncs(vary == "keys", vary == "values", called)
	funcs["now"] = func() time.Time {
		called["now"] = true
		if vary == "now" {
			return r.now.Add(clockShift)
		}
		return r.now
	}

	counts := map[string]int{}
	stock := sprig.TxtFuncMap()
	for _, name := range randomFuncs {
		function := reflect.ValueOf(stock[name])
		funcs[name] = reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
			called[name] = true

			call := name
			for _, arg := range args {
				call += fmt.Sprintf(" %v", arg.Interface())
			}
			if vary != pinned {
				counts[call]++
			}

			recorded := r.replay(fmt.Sprintf("%s #%d", call, counts[call]), function, args)
			if name != vary {
				return recorded
			}
			return callUntilDifferent(function, args, recorded)
		}).Interface()
	}

	return funcs
}

// callUntilDifferent calls a random function for a result other than the recorded one. It retries, because a short
// random value can come out the same by chance.
func callUntilDifferent(function reflect.Value, args, recorded []reflect.Value) []reflect.Value {
	const maxRetries = 50

	fresh := function.Call(args)
	for range maxRetries {
		if !reflect.DeepEqual(fresh[0].Interface(), recorded[0].Interface()) {
			break
		}
		fresh = function.Call(args)
	}
	return fresh
}

// replay returns the recorded result of a call. The first time, it makes the call and records the result.
func (r *recorder) replay(call string, function reflect.Value, args []reflect.Value) []reflect.Value {
	r.mu.Lock()
	defer r.mu.Unlock()

	if r.results[call] == nil {
		r.results[call] = function.Call(args)
	}
	return r.results[call]
}

// orderedMapFuncs replaces the functions that list a map in Go's random order by ones with a fixed order.
func orderedMapFuncs(reverseKeys, reverseValues bool, called map[string]bool) template.FuncMap {
	sorted := func(dict map[string]any, reverse bool) []string {
		keys := slices.Sorted(maps.Keys(dict))
		if reverse {
			slices.Reverse(keys)
		}
		return keys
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

// Again returns the template functions for a first render or, if again is true, for a render that repeats it. The
// clock and the order of a map could come out the same twice within one run, so in the repeat they are made to differ.
func Again(again bool) template.FuncMap {
	funcs := orderedMapFuncs(again, again, map[string]bool{})
	if again {
		funcs["now"] = func() time.Time { return time.Now().Add(clockShift) }
	}
	return funcs
}
