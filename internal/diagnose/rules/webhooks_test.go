package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// webhookAtFront takes its failure policy, and the port of the Service front.
const webhookAtFront = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: checks}
webhooks:
- name: check.example.com
  failurePolicy: %s
  clientConfig:
    service: {namespace: shop, name: front, port: %d}
`

const webhookIsDown = `Internal error occurred: failed calling webhook "check.example.com": failed to call webhook: ` +
	`Post "https://front.shop.svc:443/?timeout=10s": no endpoints available for service "front"`

// behindWebhook is a render in which a workload serves a webhook, and the ConfigMap options has to pass it.
func behindWebhook(server string) string {
	return documents(server, serviceFor("web"), fmt.Sprintf(webhookAtFront, "Fail", 443), named("ConfigMap", "options"))
}

func TestWebhookNotReady(t *testing.T) {
	d := ruletest.Delivery{
		Leg:     legs.ArgoCD,
		Render:  behindWebhook(app{}.ready()),
		Refused: map[string]string{"options": webhookIsDown},
	}
	f := ruletest.Fires(t, rules.WebhookNotReady, d.Check(t),
		"ConfigMap shop/options meets the webhook check.example.com")
	ruletest.Weighs(t, f, finding.Blocked)

	retried := d.Record(t)
	retried.Refusals[0].Passing = true
	f = ruletest.Fires(t, rules.WebhookNotReady, checked(retried), "Argo CD's first sync fails, and a retry succeeds")
	ruletest.Weighs(t, f, finding.Watch)

	d.Refused = nil
	ruletest.Quiet(t, rules.WebhookNotReady, d.Check(t))
}

func TestWebhookNotReadyGivesWayToWhatHoldsItsPods(t *testing.T) {
	found := ruletest.Delivery{
		Render:  behindWebhook(app{container: readsSecret}.unready()),
		Refused: map[string]string{"options": webhookIsDown},
	}.Check(t)

	ruletest.Fires(t, rules.MissingSecret, found, "Deployment shop/web")
	ruletest.Quiet(t, rules.WebhookNotReady, found)
}

func TestWebhookNotReadyForItsOwnPods(t *testing.T) {
	d := ruletest.Delivery{Render: behindWebhook(app{}.unready()), PodsRefused: map[string]string{"web": webhookIsDown}}
	ruletest.Fires(t, rules.WebhookNotReady, d.Check(t), "pods of Deployment shop/web", "which they themselves serve")

	d.PodsRefused = nil
	ruletest.Quiet(t, rules.WebhookNotReady, d.Check(t))
}

func TestMissingReferenceOfAWebhook(t *testing.T) {
	calling := func(policy string, port int) string { return fmt.Sprintf(webhookAtFront, policy, port) }
	backend := documents(app{}.ready(), serviceFor("web"))

	f := ruletest.Fires(t, rules.MissingReference, applied(t, calling("Fail", 443)),
		"ValidatingWebhookConfiguration checks names Service shop/front", "will be refused")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Fires(t, rules.MissingReference, applied(t, calling("Fail", 8443), backend),
		"calls port 8443 of Service shop/front")

	ruletest.Quiet(t, rules.MissingReference, applied(t, calling("Fail", 443), backend))
	ruletest.Quiet(t, rules.MissingReference, applied(t, calling("Ignore", 443)))
}
