package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// autoscalerOfWeb takes its target's apiVersion, and the reason and the message for which it does not scale.
const autoscalerOfWeb = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: scaler}
spec:
  scaleTargetRef: {apiVersion: %s, kind: Deployment, name: web}
status:
  conditions:
  - {type: AbleToScale, status: "True", reason: SucceededGetScale}
  - {type: ScalingActive, status: "False", reason: %s, message: %q}
`

const metricsServer = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec: {group: metrics.k8s.io}
status:
  conditions: [{type: Available, status: "True"}]
`

func withoutMetrics(why string) string {
	return fmt.Sprintf(autoscalerOfWeb, "apps/v1", "FailedGetResourceMetric",
		"the HPA was unable to compute the replica count: failed to get cpu utilization: "+why)
}

func TestNoMetricsWithoutAServer(t *testing.T) {
	scaler := withoutMetrics("unable to get metrics for resource cpu: " +
		"unable to fetch metrics from resource metrics API: " +
		"the server could not find the requested resource (get pods.metrics.k8s.io)")

	d := ruletest.Delivery{Real: true, Render: documents(app{}.ready(), scaler)}
	f := ruletest.Fires(t, rules.NoMetrics, d.Check(t),
		"HorizontalPodAutoscaler shop/scaler", "nothing serves metrics.k8s.io")
	ruletest.Weighs(t, f, finding.Watch)

	d.Had = metricsServer
	ruletest.Quiet(t, rules.NoMetrics, d.Check(t))
}

func TestNoMetricsWithoutRequests(t *testing.T) {
	scaler := withoutMetrics("missing request for cpu in container main of Pod web-0")

	d := ruletest.Delivery{Real: true, Had: metricsServer, Render: documents(app{}.ready(), scaler)}
	ruletest.Fires(t, rules.NoMetrics, d.Check(t),
		"measures cpu", "container main of Deployment shop/web requests none")

	requesting := app{container: "resources: {requests: {cpu: 100m}}"}
	d.Render = documents(requesting.ready(), withoutMetrics("did not receive metrics for targeted pods"))
	ruletest.Quiet(t, rules.NoMetrics, d.Check(t))
}

func TestMissingReferenceOfAnAutoscaler(t *testing.T) {
	scalerIn := func(version string) string {
		return fmt.Sprintf(autoscalerOfWeb, version, "FailedGetResourceMetric", "")
	}

	f := ruletest.Fires(t, rules.MissingReference, applied(t, scalerIn("apps/v1")),
		"HorizontalPodAutoscaler shop/scaler names Deployment shop/web, which does not exist")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Fires(t, rules.MissingReference, applied(t, scalerIn("v1"), app{}.ready()), `under the apiVersion "v1"`)

	ruletest.Quiet(t, rules.MissingReference, applied(t, scalerIn("apps/v1"), app{}.ready()))
}
