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
		masked.Args = append(masked.Args, maskArgument(arg, secrets))
	}
	return masked
}

func maskArgument(arg string, secrets *redact.Redactor) string {
	flag, value, _ := strings.Cut(arg, "=")
	switch flag {
	case "--set", "--set-string", "--input":
		var parts []string
		for _, assignment := range redact.Assignments(value) {
			parts = append(parts, maskAssignment(assignment, secrets))
		}
		return flag + "=" + strings.Join(parts, ",")
	case "--set-literal":
		return flag + "=" + maskAssignment(value, secrets)
	case "--set-json":
		return flag + "=" + maskJSON(value, secrets)
	}

	arg = userInfo.ReplaceAllString(arg, "://")
	if command, isExec := strings.CutPrefix(arg, "--exec="); isExec {
		return "--exec=" + secrets.Text(command)
	}
	return arg
}

// userInfo matches the user name and password in a URL.
var userInfo = regexp.MustCompile(`://[^/@\s]*:[^/\s]*@`)

// maskAssignment masks the value of name=value if it is secret, either as written or without its backslash escapes.
func maskAssignment(assignment string, secrets *redact.Redactor) string {
	name, value, _ := strings.Cut(assignment, "=")

	for _, spelling := range []string{value, strings.ReplaceAll(value, `\`, "")} {
		values := chart.Values{name: spelling}
		maskedAsValue := !reflect.DeepEqual(secrets.Values(values), any(values))
		if maskedAsValue || secrets.Text(spelling) != spelling {
			return name + "=" + redact.Mask
		}
	}
	return assignment
}

// maskJSON masks the value of --set-json, which is a JSON object or a list of assignments of JSON.
func maskJSON(text string, secrets *redact.Redactor) string {
	flags := &chart.ValueFlags{JSONValues: []string{text}}
	values, _ := flags.MergeValues(nil) // the run has parsed the same text already

	masked := secrets.Value(secrets.Values(values))
	if reflect.DeepEqual(masked, any(values)) {
		return text
	}

	encoded, _ := json.Marshal(masked)
	return string(encoded)
}
