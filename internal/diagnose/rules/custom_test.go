package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func TestMissingSecretOfACustomResource(t *testing.T) {
	for spec, want := range map[string]finding.Severity{
		"existingSecret: login":                   finding.Blocked,
		"secretKeyRef: {name: login, key: token}": finding.Blocked,
		"secretName: login":                       finding.Watch, // the operator may make it
	} {
		t.Run(spec, func(t *testing.T) {
			gadget := fmt.Sprintf(widget, spec)

			f := ruletest.Fires(t, rules.MissingSecret, applied(t, gadget),
				"Widget shop/gadget cannot work", "Secret shop/login does not exist")
			ruletest.Weighs(t, f, want)

			ruletest.Quiet(t, rules.MissingSecret, applied(t, gadget, secretWith("token")))
		})
	}
}

func TestACustomResourceMayNameASecretThatItDoesNotRead(t *testing.T) {
	for _, spec := range []string{
		"auth: {enabled: false, existingSecret: login}",
		"secretKeyRef: {name: login, key: token, optional: true}",
		"target: {secretName: login}",
		"privateKeySecretRef: {name: login}",
	} {
		t.Run(spec, func(t *testing.T) {
			ruletest.Quiet(t, rules.MissingSecret, applied(t, fmt.Sprintf(widget, spec)))
		})
	}
}

func TestOtherNeedsOfACustomResource(t *testing.T) {
	const had = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: options}, data: {mode: fast}}
`
	for _, c := range []struct {
		rule                  *rules.Rule
		field, broken, mended string
	}{
		{rules.MissingStorageClass, "storageClassName: %s", "fast", "standard"},
		{rules.MissingServiceAccount, "serviceAccountName: %s", "worker", "runner"},
		{rules.MissingConfigMap, "configMapRef: {name: %s}", "flags", "options"},
		{rules.MissingKey, "configMapKeyRef: {name: options, key: %s}", "level", "mode"},
		{rules.NoMatchingNode, "nodeSelector: {kubernetes.io/os: %s}", "windows", "linux"},
	} {
		t.Run(string(c.rule.ID), func(t *testing.T) {
			naming := func(name string) []finding.Finding {
				return ruletest.Delivery{Had: had, Render: fmt.Sprintf(widget, fmt.Sprintf(c.field, name))}.Check(t)
			}

			ruletest.Fires(t, c.rule, naming(c.broken), "Widget shop/gadget", c.broken)
			ruletest.Quiet(t, c.rule, naming(c.mended))
		})
	}
}
