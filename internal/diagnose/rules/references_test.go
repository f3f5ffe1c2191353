package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func TestMissingReferenceToAGoverningService(t *testing.T) {
	for argument, want := range map[string]finding.Severity{
		"org.apache.kafka.common.Serializer": finding.Note,
		"kafka-0.kafka-other:9092":           finding.Note,
		"kafka-0.kafka:9092":                 finding.Watch,
		"$(POD_NAME).kafka:9092":             finding.Watch,
		"$HOSTNAME.kafka.shop.svc":           finding.Watch,
	} {
		t.Run(argument, func(t *testing.T) {
			brokers := app{
				kind:      "StatefulSet",
				name:      "kafka",
				spec:      "serviceName: kafka",
				container: fmt.Sprintf("args: [%q]", argument),
			}.ready()

			f := ruletest.Fires(t, rules.MissingReference, applied(t, brokers),
				"StatefulSet shop/kafka names Service shop/kafka, which does not exist")
			ruletest.Weighs(t, f, want)

			ruletest.Quiet(t, rules.MissingReference, applied(t, brokers, named("Service", "kafka")))
		})
	}

	// A name of its own was chosen for a purpose.
	brokers := app{kind: "StatefulSet", name: "kafka", spec: "serviceName: kafka-peers"}.ready()
	ruletest.Weighs(t, ruletest.Fires(t, rules.MissingReference, applied(t, brokers), "kafka-peers"), finding.Watch)
}

const admissionPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: limits}
`

const admissionPolicyBinding = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: everywhere}
spec: {policyName: limits}
`

func TestMissingReferenceToAPolicy(t *testing.T) {
	ruletest.Fires(t, rules.MissingReference, applied(t, admissionPolicyBinding),
		"ValidatingAdmissionPolicyBinding everywhere names ValidatingAdmissionPolicy limits")

	ruletest.Quiet(t, rules.MissingReference, applied(t, admissionPolicyBinding, admissionPolicy))
}
