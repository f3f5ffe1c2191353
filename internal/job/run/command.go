package run

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"

	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// MaskCommand returns a command line without what is or may be secret in it.
func MaskCommand(command *receipt.Command, secrets *redact.Redactor) *receipt.Command {
	if command == nil {
		return nil
	}

	masked := &receipt.Command{Dir: command.Dir}
	for _, arg := range command.Args {
		switch flag, value, _ := strings.Cut(arg, "="); flag {
		case "--set", "--set-string", "--input":
			var parts []string
			for _, assignment := range redact.Assignments(value) {
				parts = append(parts, maskAssignment(assignment, secrets))
			}
			arg = flag + "=" + strings.Join(parts, ",")
		case "--set-literal":
			arg = flag + "=" + maskAssignment(value, secrets)
		case "--set-json":
			arg = flag + "=" + maskJSON(value, secrets)
		default:
			arg = userInfo.ReplaceAllString(arg, "://")
		}

		if command, is := strings.CutPrefix(arg, "--exec="); is {
			arg = "--exec=" + secrets.Text(command)
		}

		masked.Args = append(masked.Args, arg)
	}

	return masked
}

var userInfo = regexp.MustCompile(`://[^/@\s]*:[^/\s]*@`)

func maskAssignment(assignment string, secrets *redact.Redactor) string {
	name, value, _ := strings.Cut(assignment, "=")
	for _, spelt := range []string{value, strings.ReplaceAll(value, `\`, "")} {
		alone := chart.Values{name: spelt}
		if !reflect.DeepEqual(secrets.Values(alone), any(alone)) || secrets.Text(spelt) != spelt {
			return name + "=" + redact.Mask
		}
	}
	return assignment
}

// maskJSON takes a JSON object, or assignments of JSON.
func maskJSON(text string, secrets *redact.Redactor) string {
	values, _ := (&chart.ValueFlags{JSONValues: []string{text}}).MergeValues(nil) // the run has read them
	if masked := secrets.Value(secrets.Values(values)); !reflect.DeepEqual(masked, any(values)) {
		encoded, _ := json.Marshal(masked)
		return string(encoded)
	}
	return text
}
