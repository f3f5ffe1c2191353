package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// ingressToFront takes the port of the Service front.
const ingressToFront = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: door}
spec:
  rules:
  - http:
      paths: [{path: /, backend: {service: {name: front, port: {%s}}}}]
`

// ingressWithTLS takes its annotations.
const ingressWithTLS = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: door, annotations: {%s}}
spec:
  tls: [{secretName: login}]
`

func TestMissingReferenceOfAnIngress(t *testing.T) {
	to := func(port string) string { return fmt.Sprintf(ingressToFront, port) }

	f := ruletest.Fires(t, rules.MissingReference, applied(t, to("number: 443")),
		"Ingress shop/door names Service shop/front, which does not exist")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Fires(t, rules.MissingReference, applied(t, to("number: 80"), serviceFor("web")),
		"Ingress shop/door sends to port 80 of Service shop/front")

	ruletest.Quiet(t, rules.MissingReference, applied(t, to("number: 443"), serviceFor("web")))

	// An AWS load balancer takes this for an action.
	ruletest.Quiet(t, rules.MissingReference, applied(t, to("name: use-annotation")))
}

func TestMissingSecretOfAnIngress(t *testing.T) {
	door := fmt.Sprintf(ingressWithTLS, "")

	f := ruletest.Fires(t, rules.MissingSecret, applied(t, door),
		"Ingress shop/door takes its certificate from Secret shop/login")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.MissingSecret, applied(t, door, secretWith("tls.crt")))
	ruletest.Quiet(t, rules.MissingSecret, applied(t, fmt.Sprintf(ingressWithTLS, "cert-manager.io/issuer: own")))
}

func TestMissingKeyOfAnIngress(t *testing.T) {
	door := fmt.Sprintf(ingressWithTLS, "")

	f := ruletest.Fires(t, rules.MissingKey, applied(t, door, secretWith("cert.pem")),
		"Ingress shop/door", "has no key tls.crt")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.MissingKey, applied(t, door, secretWith("tls.crt")))
}
