package diagnose_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
)

func TestALogIsMaskedAndThenCut(t *testing.T) {
	const key = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n-----END PRIVATE KEY-----"
	secrets := redact.New()
	secrets.Learn(ruletest.Objects(t, fmt.Sprintf(
		`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: known-canary, tls.key: %q}}`, key))[0])

	log := strings.Repeat("old news\n", 30) + key + "\r\n" +
		"\x1b[31mlogin as known-\x1b[0mcanary\n" +
		"generated admin_password=made-up-canary-1\n" +
		"dial postgres://app:url-canary@db/shop\n" +
		strings.Repeat("x", 395) + " known-canary\n" +
		"panic: no table\n\ngoroutine 1 [running]:\n" + strings.Repeat("main.run(0x1)\n\t/src/main.go:12 +0x1d\n", 20)

	shown := diagnose.Masked([]finding.Finding{{Log: log}}, secrets)[0].Log
	for _, secret := range []string{"canary", "known", "MIIEvQ", "\x1b"} {
		if strings.Contains(shown, secret) {
			t.Errorf("%q shows in:\n%s", secret, shown)
		}
	}
	if lines := strings.Split(shown, "\n"); len(lines) != 10 || lines[9] != "panic: no table" {
		t.Errorf("it shows:\n%s", shown)
	}
}

func TestALogEndsAtItsCauseAndNeverInsideASecret(t *testing.T) {
	const secret = "first-canary: invalid\nsecond-canary"
	secrets := redact.New()
	secrets.Learn(ruletest.Objects(t, fmt.Sprintf(
		`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {config: %q}}`, secret))[0])

	log := "loaded " + secret + "\nunknown flag\nusage\n"
	upTo := func(cause string) string {
		f := finding.Finding{Log: log, LogEnd: strings.Index(log, cause) + len(cause)}
		return diagnose.Masked([]finding.Finding{f}, secrets)[0].Log
	}

	if shown := upTo("unknown flag"); shown != "loaded (secret)\nunknown flag" {
		t.Errorf("up to a later line, it shows %q", shown)
	}
	if shown := upTo("invalid"); shown != "loaded" {
		t.Errorf("up to the middle of the secret, it shows %q", shown)
	}
}

// probedPod has become ready four seconds after its start. It takes its probes.
const probedPod = `
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {terminationGracePeriodSeconds: 30, containers: [{name: main, %s}]}
status:
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:04Z"}]
  containerStatuses: [{name: main, ready: true, state: {running: {startedAt: "2026-01-01T00:00:00Z"}}}]
`

const livenessProbe = "livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 10, timeoutSeconds: 1, initialDelaySeconds: %d}"

func TestTheWaitForALivenessProbe(t *testing.T) {
	for probes, want := range map[string]time.Duration{
		"":                              0,
		fmt.Sprintf(livenessProbe, 0):   8 * time.Second,
		fmt.Sprintf(livenessProbe, 30):  38 * time.Second,
		fmt.Sprintf(livenessProbe, 300): 0,
		fmt.Sprintf(livenessProbe, 0) + ", startupProbe: {tcpSocket: {port: 81}}":   12 * time.Second,
		fmt.Sprintf(livenessProbe, 0) + ", readinessProbe: {tcpSocket: {port: 80}}": 0,
		fmt.Sprintf(livenessProbe, 0) + ", readinessProbe: {tcpSocket: {port: 81}}": 8 * time.Second,
	} {
		now := ruletest.Snapshot(ruletest.Objects(t, fmt.Sprintf(probedPod, probes)))
		if got := diagnose.UntilProbed(now.OwnPods()); got != want {
			t.Errorf("%s: got %s, want %s", probes, got, want)
		}
	}
}

func TestLivenessFailuresAreCounted(t *testing.T) {
	const event = `
---
{apiVersion: v1, kind: Event, metadata: {name: web.1}, count: 2, reason: %s, message: %s,
 involvedObject: {uid: web, fieldPath: "spec.containers{main}"}}`

	for _, c := range []struct {
		reason, message string
		count           int32
		next            time.Duration
	}{
		{"Unhealthy", "Readiness probe failed", 0, 0},
		{"Unhealthy", "Liveness probe failed", 2, 13 * time.Second},
		{"Killing", "Container main failed liveness probe", 2, 43 * time.Second},
	} {
		text := fmt.Sprintf(probedPod, fmt.Sprintf(livenessProbe, 0)) + fmt.Sprintf(event, c.reason, c.message)
		now := ruletest.Snapshot(ruletest.Objects(t, text))
		count, next := diagnose.LivenessFailures(now, now.OwnPods())
		if count != c.count || next != c.next {
			t.Errorf("%s: got %d and %s", c.message, count, next)
		}
	}
}
