package refusal

import (
	"regexp"
	"strings"
)

// Request is one that RBAC has forbidden.
type Request struct {
	User, Verb, Group, Resource string
	// Namespace is empty for one across the cluster, and Name for one about no single object.
	Namespace, Name string
	// End is where the line that tells of it ends in the text.
	End int
}

// forbiddenRequest matches the API server's words. A log may escape each quote any number of times.
var forbiddenRequest = regexp.MustCompile(strings.ReplaceAll(
	`(?:"([\w.:-]+)" )?is forbidden: User "([\w.:-]+)" cannot (\w+) resource "([\w./-]+)" in API group "([\w.-]*)"`+
		`(?: in the namespace "([\w-]+)")?.*`,
	`"`, `\\*"`))

// ForbiddenRequests lists those of which a text tells, such as a container's log.
func ForbiddenRequests(text string) (all []Request) {
	if !strings.Contains(text, "is forbidden") {
		return nil
	}

	for _, at := range forbiddenRequest.FindAllStringSubmatchIndex(text, -1) {
		group := func(i int) string { return text[max(0, at[2*i]):max(0, at[2*i+1])] }
		all = append(all, Request{
			Name: group(1), User: group(2), Verb: group(3), Resource: group(4), Group: group(5), Namespace: group(6),
			End: at[1],
		})
	}
	return all
}

var webhookDenial = regexp.MustCompile(`(?s)admission webhook "([^"]+)" denied the request:? ?(.*)`)

// Denial returns the webhook that has said no, if one has, and its words.
func (r Refusal) Denial() (webhook, words string) {
	match := webhookDenial.FindStringSubmatch(r.Message)
	if match == nil {
		return "", ""
	}
	return match[1], match[2]
}

// IsOfConversion reports whether a conversion webhook has failed.
func (r Refusal) IsOfConversion() bool { return strings.Contains(r.Whole, "conversion webhook for") }
