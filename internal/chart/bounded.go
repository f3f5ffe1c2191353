package chart

import (
	"fmt"
	"maps"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/rehearse/rehearse/internal/limit"
)

// Bounded adds to funcs the template functions that could take all memory in one call, with a check before that.
func Bounded(funcs template.FuncMap) template.FuncMap {
	stock := sprig.TxtFuncMap()
	check := func(name string, items float64) error {
		if items > limit.Items || items < -limit.Items {
			return limit.Error{What: "the result of " + name, Limit: fmt.Sprint(limit.Items, " items"), Remedy: "Give it a smaller number"}
		}
		return nil
	}
	all := template.FuncMap{
		"until": func(count int) ([]int, error) {
			if err := check("until", float64(count)); err != nil {
				return nil, err
			}
			return stock["until"].(func(int) []int)(count), nil
		},
		"untilStep": func(start, stop, step int) ([]int, error) {
			if err := check("untilStep", (float64(stop)-float64(start))/float64(step)); err != nil && step != 0 {
				return nil, err
			}
			return stock["untilStep"].(func(int, int, int) []int)(start, stop, step), nil
		},
		"repeat": func(count int, text string) (string, error) {
			if err := check("repeat", float64(count)*float64(len(text))); err != nil {
				return "", err
			}
			return strings.Repeat(text, count), nil
		},
	}
	maps.Copy(all, funcs)
	return all
}
