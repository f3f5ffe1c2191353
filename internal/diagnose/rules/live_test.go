package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// running is the pod of web on a real node.
type running struct {
	// container has further fields of its container, and status those of that container's status.
	container, status string
	log               string
	pressure          snapshot.Pressure
	// events are pairs of a reason and a message.
	events []string
	// more are further objects of the render.
	more []string
}

const runningPod = `
apiVersion: v1
kind: Pod
metadata: {name: web-0, ownerReferences: [{name: web, uid: web, controller: true}]}
spec: {nodeName: node-1, restartPolicy: Always, containers: [{name: main, image: nginx, %s}]}
status: {phase: Running, containerStatuses: [{name: main, %s}]}
`

const (
	isReady    = "ready: true, state: {running: {}}"
	hasCrashed = "restartCount: 1, state: {terminated: {reason: Error, exitCode: 1}}"
	// wasKilled is the status of a container that a probe has killed three times.
	wasKilled = "restartCount: 3, state: {running: {}}, lastState: {terminated: {reason: Completed, exitCode: 0}}"
)

func (r running) record(t *testing.T) *delivery.Record {
	t.Helper()
	web := app{container: r.container}.unready()
	if strings.Contains(r.status, "ready: true") {
		web = app{container: r.container}.ready()
	}

	live := []string{fmt.Sprintf(runningPod, r.container, r.status)}
	for event := range slices.Chunk(r.events, 2) {
		text := fmt.Sprintf(warningOfPod, event[0], event[1])
		live = append(live, strings.Replace(text, "web-0.1", fmt.Sprint("web-0.", len(live)), 1))
	}

	record := ruletest.Delivery{
		Real:   true,
		Render: documents(append(r.more, web)...),
		Live:   documents(live...),
	}.Record(
		t,
	)
	main := snapshot.Container{Pod: "web-0", Name: "main"}
	record.After.Logs = map[snapshot.Container]string{main: r.log}
	record.After.Pressure = map[snapshot.Container]snapshot.Pressure{main: r.pressure}
	return record
}

func (r running) check(t *testing.T) []finding.Finding {
	t.Helper()
	return checked(r.record(t))
}

// pointsAt requires the end of the path at which a finding says to make the change.
func pointsAt(t *testing.T, f finding.Finding, end string) {
	t.Helper()
	if path := f.ToChange().Path.String(); !strings.HasSuffix(path, end) {
		t.Errorf("%s points at %s, want %s", f.Rule, path, end)
	}
}

func TestCrashesPointAtTheirCause(t *testing.T) {
	const (
		readOnlyRoot = "securityContext: {readOnlyRootFilesystem: true}"
		settings     = "args: [--port=80, --prot=81], env: [{name: DB_URL, value: x}]"
	)

	for title, c := range map[string]struct{ container, log, says, path string }{
		"Go": {readOnlyRoot, "open /var/run/app.pid: read-only file system", "It writes /var/run/app.pid,", "Filesystem"},
		"nginx": {readOnlyRoot, `/entry.sh: mkdir() "/var/cache/nginx" failed (30: Read-only file system)`,
			"It writes /var/cache/nginx,", "Filesystem"},
		"a volume": {readOnlyRoot + ", volumeMounts: [{name: config, mountPath: /etc/app, readOnly: true}]",
			"OSError: [Errno 30] Read-only file system: '/etc/app/state'", "the volume config there", "volumeMounts[name=config]"},
		"a root that can be written": {"", "sysctl: /proc/sys/vm: Read-only file system", "code 1", "[name=main]"},

		"a flag":             {settings, "Error: unknown flag: --prot\nUsage:\n  --port int  must be free", "--prot", "args[1]"},
		"a variable":         {settings, "panic: DB_URL is invalid.", "complains of DB_URL", "env[name=DB_URL].value"},
		"a mere mention":     {settings, "starting with --port\nfatal: out of luck", "code 1", "args"},
		"a word like a flag": {settings, "error: the port is taken", "code 1", "args"},
	} {
		t.Run(title, func(t *testing.T) {
			found := running{container: c.container, status: hasCrashed, log: c.log}.check(t)
			f := ruletest.Fires(t, rules.CrashLoop, found, c.says)
			pointsAt(t, f, c.path)

			if firstLine, _, _ := strings.Cut(c.log, "\n"); !strings.HasPrefix(f.Log, firstLine) {
				t.Errorf("its log is %q", f.Log)
			}
		})
	}
}

func TestAServerThatEndsIsACrash(t *testing.T) {
	found := running{status: "restartCount: 2, state: {terminated: {reason: Completed, exitCode: 0}}"}.check(t)
	if f := ruletest.Fires(t, rules.CrashLoop, found, "exited with code 0"); !strings.Contains(f.Fix, "foreground") {
		t.Errorf("the fix is %q", f.Fix)
	}
}

func TestACrashNeedsNoMorePatienceAfterFiveEnds(t *testing.T) {
	after := func(restarts int) time.Duration {
		status := fmt.Sprintf("restartCount: %d, state: {terminated: {exitCode: 1}}", restarts)
		return ruletest.Fires(t, rules.CrashLoop, running{status: status}.check(t)).Patience
	}

	if after(3) != 0 || after(4) != rules.NoLonger {
		t.Errorf("the patience is %s after four ends, and %s after five", after(3), after(4))
	}
}

func TestContainersThatDoNotStart(t *testing.T) {
	const noProgram = `state: {terminated: {reason: StartError, exitCode: 128, message: 'runc create failed: ` +
		`unable to start container process: exec: "serve": executable file not found in $PATH: unknown'}}`

	found := running{container: "command: [serve]", status: noProgram}.check(t)
	pointsAt(t, ruletest.Fires(t, rules.ContainerFault, found, `cannot be started: exec: "serve"`), "command[0]")
	ruletest.Quiet(t, rules.CrashLoop, found)

	found = running{container: "args: [serve]", status: noProgram}.check(t)
	pointsAt(t, ruletest.Fires(t, rules.ContainerFault, found), "args[0]")

	// What the template shows is said once.
	if found := (running{container: "command: [serve --now]", status: noProgram}).check(t); len(found) != 1 {
		t.Errorf("there are %d findings", len(found))
	}

	found = running{
		container: "securityContext: {runAsNonRoot: true}",
		status: `state: {waiting: {reason: CreateContainerConfigError, message: 'container has runAsNonRoot and image ` +
			`will run as root (pod: "web-0_shop(1)", container: main)'}}`,
	}.check(t)
	pointsAt(t, ruletest.Fires(t, rules.ContainerFault, found, "run as root."), "].securityContext.runAsNonRoot")
}

func TestProbesPointAtTheirCause(t *testing.T) {
	const (
		refused = "Liveness probe failed: dial tcp 127.0.0.9:81: connect: connection refused"
		limits  = "resources: {limits: {cpu: 50m, memory: 40Mi}}, "
		onPort  = "ports: [{name: http, containerPort: 80}], livenessProbe: {httpGet: {path: /live, port: %s}}"
	)

	for title, c := range map[string]struct {
		port, failure string
		pressure      snapshot.Pressure
		says, path    string
	}{
		"a path":       {"80", "Liveness probe failed: statuscode: 404", snapshot.Pressure{}, "path /live", "httpGet.path"},
		"a port":       {"81", refused, snapshot.Pressure{Throttled: 0.9}, "Nothing listens on port 81", "httpGet.port"},
		"a named port": {"http", refused, snapshot.Pressure{Throttled: 0.1}, "refused", "containerPort"},
		"CPU":          {"80", refused, snapshot.Pressure{Throttled: 0.9}, "50m held it back 90%", "limits.cpu"},
		"memory":       {"80", refused, snapshot.Pressure{Memory: 0.97}, "97% of its memory limit of 40Mi", "limits.memory"},
	} {
		t.Run(title, func(t *testing.T) {
			found := running{
				container: limits + fmt.Sprintf(onPort, c.port),
				status:    wasKilled,
				pressure:  c.pressure,
				events:    []string{"Unhealthy", c.failure},
			}.check(t)
			pointsAt(t, ruletest.Fires(t, rules.ProbeFails, found, "killed by a probe", c.says), c.path)
		})
	}
}

func TestAKillCountsThoughTheContainerIsReadyAgain(t *testing.T) {
	killed := running{
		status: "ready: true, " + wasKilled,
		events: []string{"Unhealthy", "Liveness probe failed: 500", "Killing", "Container main failed liveness probe"},
	}.record(t)
	ruletest.Quiet(t, rules.ProbeFails, checked(killed))

	killed.BeforeSoak = running{status: isReady}.record(t).After
	ruletest.Fires(t, rules.ProbeFails, checked(killed), "restarted 3 times")
	ruletest.Quiet(t, rules.Restarts, checked(killed))

	killed.Checks = []delivery.Check{{Name: delivery.Soak}}
	ruletest.Fires(t, rules.Restarts, checked(killed), "Liveness probe failed")
	ruletest.Quiet(t, rules.ProbeFails, checked(killed))
}

func TestRestartsHaveOneFindingWithTheirCause(t *testing.T) {
	const (
		forbidden = `secrets is forbidden: User "system:serviceaccount:shop:default" cannot list resource "secrets" ` +
			`in API group "" in the namespace "shop"`
		up      = "ready: true, restartCount: 5, state: {running: {}}, lastState: {terminated: %s}"
		down    = "restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: %s}"
		failure = "{exitCode: 1}"
	)

	for title, c := range map[string]struct {
		status, end, log string
		want             *rules.Rule
	}{
		"a crash, up":     {up, failure, "", rules.Restarts},
		"a crash, down":   {down, failure, "", rules.CrashLoop},
		"forbidden, up":   {up, failure, forbidden, rules.RequestForbidden},
		"forbidden, down": {down, failure, forbidden, rules.RequestForbidden},
		"memory, up":      {up, "{exitCode: 137, reason: OOMKilled}", "", rules.OutOfMemory},
		"memory, down":    {down, "{exitCode: 137, reason: OOMKilled}", "", rules.OutOfMemory},
	} {
		t.Run(title, func(t *testing.T) {
			record := running{status: fmt.Sprintf(c.status, c.end), log: c.log}.record(t)
			record.BeforeSoak = running{status: isReady}.record(t).After

			found := checked(record)
			ruletest.Weighs(t, ruletest.Fires(t, c.want, found), finding.Blocked)
			if len(found) != 1 {
				t.Errorf("there are %d findings", len(found))
			}
		})
	}
}

func TestAMemoryKillThatTheRuntimeHasMissed(t *testing.T) {
	killed := running{
		container: "resources: {limits: {memory: 48Mi}}",
		status:    "restartCount: 1, state: {terminated: {reason: Error, exitCode: 137}}",
	}
	pointsAt(t, ruletest.Fires(t, rules.OutOfMemory, killed.check(t), "most likely", "48Mi"), "limits.memory")

	for _, why := range []string{"Container main failed liveness probe", "FailedPostStartHook"} {
		killed.events = []string{"Killing", why}
		ruletest.Quiet(t, rules.OutOfMemory, killed.check(t))
	}
}

func TestOneLookShowsAContainerThatKeepsEnding(t *testing.T) {
	const status = "ready: true, restartCount: %d, state: {running: {}}, lastState: {terminated: " +
		"{exitCode: 1, startedAt: '2030-01-01T%s:00Z', finishedAt: '2030-01-01T12:00:00Z'}}"

	look := func(restarts int, started string, later time.Duration) []finding.Finding {
		record := running{status: fmt.Sprintf(status, restarts, started)}.record(t)
		return rules.Relapses(record, time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC).Add(later))
	}

	f := ruletest.Fires(t, rules.Restarts, look(4, "11:59", time.Minute), "exited with code 1", "after 4 restarts")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.Restarts, look(1, "11:59", time.Minute))
	ruletest.Quiet(t, rules.Restarts, look(4, "09:00", time.Minute))
	ruletest.Quiet(t, rules.Restarts, look(4, "11:59", time.Hour))
}

const roleOfDefault = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
 rules: [{apiGroups: [""], resources: [%s], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
 roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: default}]}
`

func TestRequestForbidden(t *testing.T) {
	const log = `{"err":"secrets is forbidden: User \"system:serviceaccount:shop:default\" cannot list resource ` +
		`\"secrets\" in API group \"\" in the namespace \"shop\""}` + "\n"
	mayList := func(resource string) []string { return []string{fmt.Sprintf(roleOfDefault, resource)} }

	found := running{status: hasCrashed, log: log, more: mayList("pods")}.check(t)
	f := ruletest.Fires(t, rules.RequestForbidden, found, "may not list secrets in the namespace shop", "crashes")
	ruletest.Weighs(t, f, finding.Blocked)
	ruletest.Quiet(t, rules.CrashLoop, found)
	if f.ToChange().Object.Kind != "Role" {
		t.Errorf("it points at %s", f.ToChange().Object)
	}

	f = ruletest.Fires(t, rules.RequestForbidden, running{status: isReady, log: log}.check(t), "ready all the same")
	ruletest.Weighs(t, f, finding.Watch)
	pointsAt(t, f, "serviceAccountName")

	// The role came a moment after the pod.
	ruletest.Quiet(t, rules.RequestForbidden, running{status: isReady, log: log, more: mayList("secrets")}.check(t))

	// A proxy or a dashboard logs what others may not do.
	others := strings.ReplaceAll(log, "shop:default", "shop:guest")
	ruletest.Quiet(t, rules.RequestForbidden, running{status: isReady, log: others}.check(t))
}

func TestLoadedImagePulled(t *testing.T) {
	with := func(image, policy string, loaded ...string) []finding.Finding {
		record := ruletest.Delivery{Render: app{image: image, container: policy}.ready()}.Record(t)
		return rules.PulledThoughLoaded(record, loaded)
	}

	ruletest.Fires(t, rules.LoadedImagePulled, with("web", "", "docker.io/library/web:latest"), "always pulls web")
	ruletest.Fires(t, rules.LoadedImagePulled, with("web:1", "imagePullPolicy: Always", "web:1"))
	ruletest.Quiet(t, rules.LoadedImagePulled, with("web:1", "", "web:1"))
	ruletest.Quiet(t, rules.LoadedImagePulled, with("web", "imagePullPolicy: IfNotPresent", "web"))
	ruletest.Quiet(t, rules.LoadedImagePulled, with("web", "", "other"))
}
