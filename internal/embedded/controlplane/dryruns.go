package controlplane

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"net/http"
	"slices"
	"sync"

	"k8s.io/apiserver/pkg/endpoints/request"
)

// dryRuns answers a dry run of an apply once for the same content, live object and admission state. Argo CD's
// server-side diff asks for one of each object at every pass.
//
// Time is counted in writes. An answer holds from the last quiet moment before it, at which every cache of the control
// plane was up to date, until the first write to anything that it may depend on.
type dryRuns struct {
	mu sync.Mutex
	// writes counts those that have begun, and quietAt is that count at the last quiet moment.
	writes, quietAt int64
	// written holds the number of the last write to each subject.
	written map[subject]int64
	// webhookCalls counts those of all requests.
	webhookCalls int64
	// hasPolicies is true once an admission policy was written. Its parameters may be any object.
	hasPolicies bool
	// answers holds the last one for each URL.
	answers map[string]*dryRunAnswer
}

// subject is an object or, without a name, all of a resource.
type subject struct{ group, resource, namespace, name string }

// admissionState is the subject of every write to a resource that admission reads.
var admissionState = subject{}

// dependsOnOthers lists the resources for which an answer reads further objects: accounts, addresses and ports.
var dependsOnOthers = []string{"pods", "services"}

type dryRunAnswer struct {
	question [sha256.Size]byte
	since    int64
	header   http.Header
	body     []byte
}

func newDryRuns() *dryRuns {
	return &dryRuns{written: map[subject]int64{}, answers: map[string]*dryRunAnswer{}}
}

// noteWrite must be called before the write is served.
func (d *dryRuns) noteWrite(info *request.RequestInfo) {
	d.mu.Lock()
	defer d.mu.Unlock()

	d.writes++
	d.hasPolicies = d.hasPolicies || isPolicy(info.Resource)

	switch {
	case slices.Contains(changesAdmission, info.Resource):
		d.written[admissionState] = d.writes
	case info.Verb == "deletecollection":
		d.written[subject{group: info.APIGroup, resource: info.Resource}] = d.writes
	default:
		d.written[subjectOf(info)] = d.writes // a create has no name here, and changes no object that exists
	}
}

func subjectOf(info *request.RequestInfo) subject {
	if info.Name == "" {
		return subject{resource: "new objects"}
	}
	return subject{info.APIGroup, info.Resource, info.Namespace, info.Name}
}

// mayMeetPolicy reports whether any admission policy was written.
func (d *dryRuns) mayMeetPolicy() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.hasPolicies
}

func (d *dryRuns) noteWebhookCall() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.webhookCalls++
}

// beginWait is called before a wait for quiet. It returns what to call if the cluster has gone quiet.
func (d *dryRuns) beginWait() (wentQuiet func()) {
	d.mu.Lock()
	defer d.mu.Unlock()

	begun := d.writes
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.quietAt = max(d.quietAt, begun)
	}
}

// serve answers a dry run of an apply, from an earlier answer if that still holds.
func (d *dryRuns) serve(w http.ResponseWriter, r *http.Request, body []byte, api http.Handler) {
	info, _ := request.RequestInfoFrom(r.Context())
	url := r.URL.RequestURI() + " " + r.Header.Get("Accept") + " " + r.Header.Get("Accept-Encoding")
	question := sha256.Sum256(body)

	d.mu.Lock()
	answer := d.answers[url]
	isKnown := answer != nil && answer.question == question && d.holds(answer, info)
	since, webhookCalls := d.quietAt, d.webhookCalls
	d.mu.Unlock()

	if isKnown {
		maps.Copy(w.Header(), answer.header)
		w.WriteHeader(http.StatusOK)
		_, _ = w.Write(answer.body) // a truncated answer fails in the client
		return
	}

	var said bytes.Buffer
	recorder := &responseWriter{header: w.Header(), body: &said, started: make(chan struct{})}
	api.ServeHTTP(recorder, r)
	recorder.WriteHeader(http.StatusOK)

	d.mu.Lock()
	// Whether a webhook answers depends on its pods. Any other status is a refusal, or a create.
	if recorder.status == http.StatusOK && d.webhookCalls == webhookCalls {
		d.answers[url] = &dryRunAnswer{question: question, since: since, header: recorder.sent, body: said.Bytes()}
	}
	d.mu.Unlock()

	w.WriteHeader(recorder.status)
	_, _ = w.Write(said.Bytes())
}

func (d *dryRuns) holds(answer *dryRunAnswer, info *request.RequestInfo) bool {
	if d.hasPolicies || slices.Contains(dependsOnOthers, info.Resource) {
		return false
	}

	const crdGroup, crds = "apiextensions.k8s.io", "customresourcedefinitions"
	reads := []subject{
		subjectOf(info),
		{group: info.APIGroup, resource: info.Resource},
		{group: crdGroup, resource: crds, name: info.Resource + "." + info.APIGroup},
		{group: crdGroup, resource: crds},
		{group: "apiregistration.k8s.io", resource: "apiservices", name: info.APIVersion + "." + info.APIGroup},
		admissionState,
	}
	return !slices.ContainsFunc(reads, func(read subject) bool { return d.written[read] > answer.since })
}
