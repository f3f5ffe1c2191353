package existing

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// largestBody is more than an API server takes.
const largestBody = 8 << 20

// write passes a write on, unless it would touch what is not ours. A StatusError is for the installer.
func (g *proxy) write(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, largestBody))
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}

	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	sent := decodeBody(body)
	posts := r.Method == http.MethodPost && info.Subresource == ""
	at := address{resource.GroupResource().String(), info.Namespace, info.Name}
	switch {
	case info.Verb == "deletecollection":
		resource = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
		at = address{"namespaces", "", info.Namespace}
	case at.Resource == "namespaces":
		at.Namespace = ""
	}

	if posts {
		at.Name = sent.GetName()
	}

	there, err := g.find(r.Context(), resource, at)
	if err != nil {
		return err
	}

	why, err := g.forbids(r.Context(), there, at, sent, posts)
	if err != nil {
		return err
	} else if why != "" || (info.Verb == "deletecollection" && there == "") {
		return apierrors.NewForbidden(
			resource.GroupResource(),
			at.Name,
			errors.New(refusal.NotOursWords+": "+cmp.Or(why, "it would delete what it finds")),
		)
	}
	defer g.session.cluster.cache.Written(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource})
	if r.Method == http.MethodDelete {
		g.deleted.Store(there, true)
	}
	if claims := claimsOf(sent); there == "" && r.Method != http.MethodDelete && info.Subresource == "" {
		return g.create(w, r, entry{address: at, Claims: claims})
	}

	g.forward.ServeHTTP(w, r)
	return nil
}

// decodeBody returns what a request sends as an object, or an empty one.
func decodeBody(body []byte) *object.Object {
	sent := &object.Object{Object: map[string]any{}}
	if bytes.HasPrefix(body, []byte("k8s\x00")) {
		if typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); err == nil {
			sent = object.From(typed)
			sent.SetGroupVersionKind(*kind)
		}
	} else if json.Unmarshal(body, &sent.Object) != nil {
		_ = yaml.Unmarshal(body, &sent.Object) // a JSON patch is a list, and creates nothing
	}
	return sent
}

// find returns the UID of what is at an address, or none.
func (g *proxy) find(ctx context.Context, resource schema.GroupVersionResource, at address) (types.UID, error) {
	// The API server refuses such a name itself.
	if at.Name == "" || len(rest.IsValidPathSegmentName(at.Name)) > 0 {
		return "", nil
	}

	there, err := g.metadata.Resource(resource).Namespace(at.Namespace).Get(ctx, at.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf(
			"reading %s %s: %v",
			at.Resource,
			at.Name,
			err,
		) //nolint:errorlint // this is no answer to the installer
	}
	return there.UID, nil
}

// forbids says why a write must not pass. A POST of what exists may: the API server refuses it in the words that
// installers expect.
func (g *proxy) forbids(
	ctx context.Context,
	there types.UID,
	at address,
	sent *object.Object,
	posts bool,
) (string, error) {
	if there != "" {
		if ours, err := g.session.owns(ctx, there); err != nil || (posts && !ours) {
			return "", err
		} else if !ours {
			return "the cluster had it before", nil
		}
	}

	if len(targetsOf(sent, at))+len(claimsFor(sent)) == 0 && !slices.Contains(reachesFurther, at.Resource) {
		return "", nil
	}

	now, _, err := g.session.look(ctx)
	if err != nil {
		return "", fmt.Errorf("%v", err) //nolint:errorlint // this is no answer to the installer
	}
	return sideEffect(now, at, sent), nil
}

// create writes the inventory first, so that no moment of death leaves an object that it does not list.
func (g *proxy) create(w http.ResponseWriter, r *http.Request, intent entry) error {
	lease := g.session.cluster.lease
	if err := lease.write(
		r.Context(),
		func(book *inventory) { book.Entries = append(book.Entries, intent) },
	); err != nil {
		return fmt.Errorf("%v", err) //nolint:errorlint // this is no answer to the installer
	}

	r.Header.Set("Accept", "application/json")
	r.Header.Del("Accept-Encoding")
	proxy := g.forward
	proxy.ModifyResponse = func(response *http.Response) error {
		body, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return err
		}

		response.Body = io.NopCloser(bytes.NewReader(body))
		made := decodeBody(body)
		if response.StatusCode >= http.StatusInternalServerError {
			return nil // it may have been stored all the same
		}

		lease.edit(func(book *inventory) {
			book.Entries = slices.DeleteFunc(
				book.Entries,
				func(e entry) bool { return e.UID == "" && e.address == intent.address },
			)
			intent.Name = made.GetName()
			intent.UID = made.GetUID()
			if response.StatusCode == http.StatusCreated && intent.UID != "" {
				book.Entries = append(book.Entries, intent)
			}
		})
		return nil
	}

	proxy.ServeHTTP(w, r)
	return nil
}
