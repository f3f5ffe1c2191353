package fluxrepo

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// input is an object that a unit may read: a source, a ConfigMap or a Secret.
type input struct {
	*object.Object
	// by is the object for which the cluster must wait. That is another if an operator makes this one.
	by object.Key
	// isMadeUp is true if only its keys are known, and hasAnyKey if not even those are.
	isMadeUp, hasAnyKey bool
}

type inputs map[object.Key]*input

func isInput(o *object.Object) bool {
	key := object.KeyOf(o)
	return toolkit.IsOfFlux(key) || key.IsSecret() || key.Is("", "ConfigMap") || len(assume.Declarations(o)) > 0
}

// add notes an object, and what it promises.
func (in inputs) add(o *object.Object, isMadeUp bool) {
	if !isInput(o) {
		return
	}

	key := object.KeyOf(o)
	in[key] = &input{Object: object.AsStored(o), by: key, isMadeUp: isMadeUp}

	for _, declared := range assume.Declarations(o) {
		if promised := declared.Object; promised.IsSecret() {
			secret := facts.Secret{Namespace: promised.Namespace, Name: promised.Name, Keys: declared.Keys}
			made := withMadeUpValues(secret.Object())
			in[promised] = &input{Object: made, by: key, isMadeUp: true, hasAnyKey: declared.Keys == nil}
		}
	}
}

// withMadeUpValues gives each key of a Secret, and some more, a value that can stand in a name, and is the same in
// every run.
func withMadeUpValues(secret *object.Object, more ...string) *object.Object {
	data := map[string]any{}
	for _, key := range slices.AppendSeq(more, maps.Keys(object.Entries(secret))) {
		value := fmt.Appendf(nil, "madeup%.5x", sha256.Sum256([]byte(secret.GetName()+key)))
		data[key] = base64.StdEncoding.EncodeToString(value)
	}

	secret = secret.DeepCopy()
	secret.Object["data"] = data
	return secret
}

// lookUp returns what is known of an object, or nil. The unit is rendered again if that changes.
func (r *rendering) lookUp(key object.Key) *input {
	found := r.known[key]
	r.asked[key] = found
	return found
}

// reference is an entry of substituteFrom or valuesFrom.
type reference struct {
	kind, name string
	optional   bool
	at         object.Path
	// keys are those that the unit is known to want of it.
	keys []string
}

// take adds the object that a reference names to those that Flux's libraries may read. It returns nil if there is none.
func (r *rendering) take(ref reference, into *reader) *input {
	key := object.Core(ref.kind, r.self.GetNamespace(), ref.name)

	found := r.lookUp(key)
	if found == nil {
		if !ref.optional {
			r.lack(key, ref)
		}
		return nil
	}

	if !ref.optional {
		r.Inputs = append(r.Inputs, found.by)
	}

	o := found.Object
	if found.hasAnyKey {
		o = withMadeUpValues(o, ref.keys...)
	}
	into.objects = append(into.objects, o)

	if found.isMadeUp {
		r.MadeUpInputs = append(r.MadeUpInputs, key)
		r.MadeUp = slices.AppendSeq(r.MadeUp, maps.Values(object.Entries(o)))
	}
	return found
}

func (r *rendering) lack(key object.Key, ref reference) {
	f := finding.Finding{
		Cause:   key.String(),
		Path:    ref.at,
		Needs:   key,
		Message: fmt.Sprintf("%s is never applied: %s, which it reads, does not exist.", object.KeyOf(r.self), key),
		Fix:     "Correct the name or the namespace, deliver it, or give it in the facts if the cluster has it.",
	}

	if !key.IsSecret() {
		r.fail(rules.MissingConfigMap, f)
		return
	}

	f.Lacks = &facts.Facts{Secrets: []facts.Secret{{Namespace: key.Namespace, Name: key.Name, Keys: ref.keys}}}
	r.fail(rules.MissingSecret, f)
}

// reader is a cluster that holds some ConfigMaps and Secrets. Flux's libraries ask it for nothing else.
type reader struct {
	client.Client
	objects []*object.Object
}

func (r *reader) Get(_ context.Context, name client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	for _, o := range r.objects {
		if o.GetName() != name.Name {
			continue
		}

		if secret, is := into.(*corev1.Secret); is && object.KeyOf(o).IsSecret() {
			*secret = *object.As[corev1.Secret](o)
			return nil
		}
		if configMap, is := into.(*corev1.ConfigMap); is && !object.KeyOf(o).IsSecret() {
			*configMap = *object.As[corev1.ConfigMap](o)
			return nil
		}
	}
	return apierrors.NewNotFound(corev1.Resource("object"), name.Name)
}
