package existing

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// largestBody is more than an API server takes.
const largestBody = 8 << 20

// write forwards a write, unless it would touch what is not ours. If it returns a StatusError, that is the response
// for the installer. Any other error ends the session.
func (p *proxy) write(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, largestBody))
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}

	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))

	sent := read.DecodeBody(body)
	resource, at := targetOfRequest(info)
	posts := r.Method == http.MethodPost && info.Subresource == ""
	if posts {
		at.Name = sent.GetName()
	}

	current, err := p.find(r.Context(), resource, at)
	if err != nil {
		return err
	}

	why, err := p.forbids(r.Context(), current, at, sent, posts)
	if err != nil {
		return err
	}
	if why != "" || (info.Verb == "deletecollection" && current == "") {
		reason := errors.New(refusal.NotOursWords + ": " + cmp.Or(why, "it would delete what it finds"))
		return apierrors.NewForbidden(resource.GroupResource(), at.Name, reason)
	}

	defer p.session.cluster.cache.Written(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource})
	defer p.warnings.Note(info, w.Header(), sent.GetName)

	if r.Method == http.MethodDelete {
		p.deleted.Store(current, true)
	}

	claims := claimPrefixes(sent)
	mayCreate := current == "" && r.Method != http.MethodDelete && info.Subresource == ""
	if mayCreate {
		return p.create(w, r, entry{address: at, Claims: claims})
	}

	p.forward.ServeHTTP(w, r)
	return nil
}

// targetOfRequest returns the object whose ownership decides on a request. For the deletion of a whole collection,
// that is the namespace.
func targetOfRequest(info *request.RequestInfo) (schema.GroupVersionResource, address) {
	if info.Verb == "deletecollection" {
		namespaces := schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
		return namespaces, address{Resource: "namespaces", Name: info.Namespace}
	}

	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	at := address{Resource: resource.GroupResource().String(), Namespace: info.Namespace, Name: info.Name}
	if at.Resource == "namespaces" {
		at.Namespace = ""
	}
	return resource, at
}

// find returns the UID of what is at an address, or none.
func (p *proxy) find(ctx context.Context, resource schema.GroupVersionResource, at address) (types.UID, error) {
	// The API server refuses such a name itself.
	if at.Name == "" || len(rest.IsValidPathSegmentName(at.Name)) > 0 {
		return "", nil
	}

	current, err := p.metadata.Resource(resource).Namespace(at.Namespace).Get(ctx, at.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
		return "", nil
	}
	if err != nil {
		//nolint:errorlint // a wrapped StatusError would be sent to the installer
		return "", fmt.Errorf("reading %s %s: %v", at.Resource, at.Name, err)
	}
	return current.UID, nil
}

// forbids says why a write must not pass, or returns "". A POST of an object that exists may pass, because the API
// server refuses it in the words that installers expect.
func (p *proxy) forbids(
	ctx context.Context, current types.UID, at address, sent *object.Object, posts bool,
) (string, error) {
	if current != "" {
		ours, err := p.session.owns(ctx, current)
		switch {
		case err != nil:
			return "", err
		case !ours && posts:
			return "", nil
		case !ours:
			return "the cluster had it before", nil
		}
	}

	refersToOthers := len(targetsOf(sent, at))+len(claimsFor(sent)) > 0
	if !refersToOthers && !slices.Contains(adoptingResources, at.Resource) {
		return "", nil
	}

	now, _, err := p.session.look(ctx)
	if err != nil {
		return "", fmt.Errorf("%v", err) //nolint:errorlint // a wrapped StatusError would be sent to the installer
	}
	return sideEffect(now, at, sent), nil
}

// create writes the inventory before it forwards the request. So whenever the run is killed, it leaves no object that
// the inventory does not list.
func (p *proxy) create(w http.ResponseWriter, r *http.Request, intent entry) error {
	lease := p.session.cluster.lease
	addIntent := func(inv *inventory) { inv.Entries = append(inv.Entries, intent) }
	if err := lease.write(r.Context(), addIntent); err != nil {
		return fmt.Errorf("%v", err) //nolint:errorlint // a wrapped StatusError would be sent to the installer
	}

	// The response is read below for the object's name and UID, so ask for plain JSON.
	r.Header.Set("Accept", "application/json")
	r.Header.Del("Accept-Encoding")

	forward := p.forward
	forward.ModifyResponse = func(response *http.Response) error {
		body, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return err
		}

		response.Body = io.NopCloser(bytes.NewReader(body))
		made := read.DecodeBody(body)
		if response.StatusCode >= http.StatusInternalServerError {
			return nil // it may have been stored all the same
		}

		lease.edit(func(inv *inventory) {
			isIntent := func(e entry) bool { return e.UID == "" && e.address == intent.address }
			inv.Entries = slices.DeleteFunc(inv.Entries, isIntent)

			intent.Name = made.GetName()
			intent.UID = made.GetUID()
			if response.StatusCode == http.StatusCreated && intent.UID != "" {
				inv.Entries = append(inv.Entries, intent)
			}
		})
		return nil
	}

	forward.ServeHTTP(w, r)
	return nil
}
