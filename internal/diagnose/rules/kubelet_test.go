package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// warningOfPod takes its reason and its message.
const warningOfPod = `
apiVersion: v1
kind: Event
metadata: {name: web-0.1}
type: Warning
involvedObject: {kind: Pod, name: web-0, uid: web-0, fieldPath: "spec.containers{main}"}
reason: %s
message: %q
`

// These are fields of a container's status.
const (
	beingCreated = "state: {waiting: {reason: ContainerCreating}}"
	justStarted  = "state: {running: {}}"
	// backingOff takes the reason and the code with which the container last ended.
	backingOff = "restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, " +
		"lastState: {terminated: {reason: %s, exitCode: %d}}"
)

// kubeletSays is what the rules find on a real cluster, given the status of web's container.
func kubeletSays(t *testing.T, status string, events ...string) []finding.Finding {
	t.Helper()

	pod := fmt.Sprintf(podOfWeb, "nodeName: node-1", "phase: Pending, containerStatuses: [{name: main, "+status+"}]")
	return ruletest.Delivery{Real: true, Render: app{}.unready(), Live: documents(append(events, pod)...)}.Check(t)
}

func TestImagePull(t *testing.T) {
	found := kubeletSays(t, `state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "nginx"'}}`)
	ruletest.Fires(t, rules.ImagePull, found,
		"Container main of Deployment shop/web cannot pull its image nginx", "Back-off pulling image")

	ruletest.Quiet(t, rules.ImagePull, kubeletSays(t, beingCreated))
}

func TestCrashLoop(t *testing.T) {
	ruletest.Fires(t, rules.CrashLoop, kubeletSays(t, fmt.Sprintf(backingOff, "Error", 1)),
		"Container main of Deployment shop/web crashes", "restarted 3 times", "exited with code 1")

	runsAgain := "restartCount: 3, lastState: {terminated: {reason: Error, exitCode: 1}}, " + justStarted
	ruletest.Quiet(t, rules.CrashLoop, kubeletSays(t, runsAgain))

	ruletest.Quiet(t, rules.CrashLoop, kubeletSays(t, "state: {terminated: {reason: Completed, exitCode: 0}}"))
}

func TestCrashLoopOfAFailedJob(t *testing.T) {
	const failed = `conditions: [{type: Failed, status: "True", message: Job has reached the specified backoff limit}]`
	migration := app{kind: "Job", name: "migrate"}

	d := ruletest.Delivery{Real: true, Render: migration.withStatus(failed)}
	ruletest.Fires(t, rules.CrashLoop, d.Check(t), "Job shop/migrate has failed", "backoff limit")

	d.Render = migration.withStatus("active: 1, failed: 1")
	ruletest.Quiet(t, rules.CrashLoop, d.Check(t))
}

func TestOutOfMemory(t *testing.T) {
	killed := kubeletSays(t, fmt.Sprintf(backingOff, "OOMKilled", 137))
	ruletest.Fires(t, rules.OutOfMemory, killed,
		"Container main of Deployment shop/web", "OOMKilled", "no memory limit")
	ruletest.Quiet(t, rules.CrashLoop, killed)

	recovered := "ready: true, restartCount: 1, lastState: {terminated: {reason: OOMKilled, exitCode: 137}}, "
	ruletest.Quiet(t, rules.OutOfMemory, kubeletSays(t, recovered+justStarted))

	ruletest.Quiet(t, rules.OutOfMemory, kubeletSays(t, fmt.Sprintf(backingOff, "Error", 137)))
}

func TestProbeFailsAndKills(t *testing.T) {
	event := fmt.Sprintf(warningOfPod, "Unhealthy", "Liveness probe failed: HTTP probe failed with statuscode: 500")

	ruletest.Fires(t, rules.ProbeFails, kubeletSays(t, fmt.Sprintf(backingOff, "Error", 137), event),
		"Container main of Deployment shop/web is killed by a probe", "statuscode: 500")

	// The program has ended by itself.
	ruletest.Quiet(t, rules.ProbeFails, kubeletSays(t, fmt.Sprintf(backingOff, "Error", 1), event))
}

func TestProbeFailsAndWithholdsTraffic(t *testing.T) {
	event := fmt.Sprintf(warningOfPod, "Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503")

	ruletest.Fires(t, rules.ProbeFails, kubeletSays(t, justStarted, event), "runs, and is not ready", "statuscode: 503")

	ruletest.Quiet(t, rules.ProbeFails, kubeletSays(t, "ready: true, "+justStarted, event))
}

func TestTheLastWarningPicksTheRule(t *testing.T) {
	const mounting = `MountVolume.SetUp failed for volume "files" : `

	for warning, rule := range map[string]*rules.Rule{
		mounting + `secret "login" not found`:             rules.MissingSecret,
		mounting + `configmap "options" not found`:        rules.MissingConfigMap,
		`couldn't find key password in Secret shop/login`: rules.MissingKey,
		`persistentvolumeclaim "data" not found`:          rules.MissingClaim,
		mounting + "permission denied":                    rules.Unhealthy,
	} {
		found := kubeletSays(t, beingCreated, fmt.Sprintf(warningOfPod, "Failed", warning))
		ruletest.Fires(t, rule, found, "Deployment shop/web is not ready", warning)

		ruletest.Quiet(t, rule, kubeletSays(t, beingCreated))
	}

	outOfDate := fmt.Sprintf(warningOfPod, "FailedMount", mounting+`secret "login" not found`)
	hasCome := "{apiVersion: v1, kind: Secret, metadata: {name: login}}"
	ruletest.Quiet(t, rules.MissingSecret, kubeletSays(t, beingCreated, outOfDate, hasCome))
}
