package controlplane

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/rehearse/rehearse/internal/cluster/read"
)

// changesAdmission lists the resources that decide whether other objects are admitted.
var changesAdmission = []string{
	"namespaces", "resourcequotas", "limitranges", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
	"storageclasses", "ingressclasses", "priorityclasses", "runtimeclasses",
}

// trackWrites is a filter that records every write, and keeps pods from starting as soon as an installer writes.
func (c *cluster) trackWrites(ctx context.Context, api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		if !mayWrite(r, info) {
			api.ServeHTTP(w, r)
			return
		}

		resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
		who, _ := request.UserFrom(r.Context())

		serve := api
		if who.GetName() == installerUser {
			c.simulator.HoldPods()
			c.orderAdmission(r.Context(), resource)
			serve = c.notingWarnings(api, info)
		}

		c.tracker.writing.Add(1)
		defer c.tracker.writing.Add(-1)

		c.dryRuns.noteWrite(info)
		before := c.server.store.revision()
		serve.ServeHTTP(w, r)
		if c.server.store.revision() == before {
			return
		}

		c.tracker.record(resource)

		// The control plane's own writes start no controller, with one exception: the TTL controller deletes a Job
		// in the foreground, and only the garbage collector can finish that.
		isExternal := who.GetName() != user.APIServerUser
		deletesJob := info.Verb == "delete" && resource.Resource == "jobs"
		if isExternal || deletesJob {
			<-c.ready
			c.controllers.startOnDemand(ctx, info.Verb, resource, simulatedMetrics{c.simulator}, c.tracker)
		}
	})
}

func (c *cluster) notingWarnings(api http.Handler, info *request.RequestInfo) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		if info.Name == "" {
			r.Body = io.NopCloser(io.TeeReader(r.Body, &body))
		}

		api.ServeHTTP(w, r)
		c.warnings.Note(info, w.Header(), func() string { return read.DecodeBody(body.Bytes()).GetName() })
	})
}

// mayWrite reports whether a request can change what is stored.
func mayWrite(r *http.Request, info *request.RequestInfo) bool {
	if r.Method == http.MethodGet || !info.IsResourceRequest {
		return false
	}
	return info.Subresource != "proxy" && !r.URL.Query().Has("dryRun")
}

// orderAdmission lets the control plane catch up before and after an installer changes what is admitted.
// On a real cluster that is a race which the control plane nearly always wins; here it always does.
func (c *cluster) orderAdmission(ctx context.Context, resource schema.GroupResource) {
	changes := slices.Contains(changesAdmission, resource.Resource) || isPolicy(resource.Resource)

	c.admission.Lock()
	defer c.admission.Unlock()

	if changes != c.admissionStale {
		if c.live {
			// Other clients may keep a live cluster from ever going quiet.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Second)
			defer cancel()
		}
		_ = c.tracker.awaitQuiet(ctx) // a cancelled request fails by itself
	}

	c.admissionStale = changes
}
