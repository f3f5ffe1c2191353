package assume

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Declaration is a resource's promise that its operator will make a Secret or ConfigMap.
type Declaration struct {
	By     object.Ref
	Object object.Key
	// Keys is nil if the resource does not say which keys there will be.
	Keys []string
}

// declarer says what resources of one kind promise. To teach rehearse another operator, add a row.
type declarer struct {
	group, kind string
	declares    func(*object.Object) []Declaration
}

var certificateKeys = []string{"tls.crt", "tls.key", "ca.crt"}

var declarers = []declarer{
	{"cert-manager.io", "Certificate", declaredByCertificate},
	{"networking.k8s.io", "Ingress", declaredByIngress},
	{"external-secrets.io", "ExternalSecret", declaredByExternalSecret},
	{"bitnami.com", "SealedSecret", declaredBySealedSecret},
	{"secrets-store.csi.x-k8s.io", "SecretProviderClass", declaredBySecretProviderClass},
	{"secrets.hashicorp.com", "VaultStaticSecret", declaredByVaultStaticSecret},
	{"trust.cert-manager.io", "Bundle", declaredByTrustBundle},
}

func declaredByCertificate(o *object.Object) []Declaration {
	keys := certificateKeys
	if object.Has(o, "spec", "keystores") || object.Has(o, "spec", "additionalOutputFormats") {
		keys = nil
	}
	return secret(o, object.String(o, "spec", "secretName"), keys)
}

// declaredByIngress lists the TLS Secrets of an Ingress whose annotations ask cert-manager to issue them.
func declaredByIngress(o *object.Object) (all []Declaration) {
	annotations := o.GetAnnotations()
	usesCertManager := annotations["cert-manager.io/issuer"] != "" ||
		annotations["cert-manager.io/cluster-issuer"] != "" ||
		annotations["kubernetes.io/tls-acme"] == "true"
	if !usesCertManager {
		return nil
	}

	for _, name := range stringsUnder(object.List(o, "spec", "tls"), "secretName") {
		all = append(all, secret(o, name, certificateKeys)...)
	}
	return all
}

func declaredByExternalSecret(o *object.Object) []Declaration {
	keys := stringsUnder(object.List(o, "spec", "data"), "secretKey")
	if object.Has(o, "spec", "dataFrom") || object.Has(o, "spec", "target", "template") {
		keys = nil
	}
	return secret(o, fieldOrOwnName(o, "spec", "target", "name"), keys)
}

func declaredBySealedSecret(o *object.Object) []Declaration {
	keys := slices.Sorted(maps.Keys(object.Map(o, "spec", "encryptedData")))
	keys = slices.AppendSeq(keys, maps.Keys(object.Map(o, "spec", "template", "data")))
	return secret(o, o.GetName(), keys)
}

func declaredBySecretProviderClass(o *object.Object) (all []Declaration) {
	for _, name := range stringsUnder(object.List(o, "spec", "secretObjects"), "secretName") {
		all = append(all, secret(o, name, nil)...)
	}
	return all
}

func declaredByVaultStaticSecret(o *object.Object) []Declaration {
	return secret(o, object.String(o, "spec", "destination", "name"), nil)
}

// declaredByTrustBundle leaves the ConfigMap's namespace empty, which matches every namespace.
func declaredByTrustBundle(o *object.Object) []Declaration {
	return []Declaration{{By: object.RefOf(o), Object: object.Core("ConfigMap", "", o.GetName())}}
}

// knownOperators are images whose pods may create any Secret, but create only those that are declared or
// that they name. Their permission alone therefore raises no doubt.
var knownOperators = []string{
	"cert-manager", "trust-manager", "external-secrets", "sealed-secrets", "secrets-store", "vault-secrets-operator",
	"prometheus-operator", "argocd", "kube-webhook-certgen", "reloader",
}

// KnownOperator reports whether the pod runs an operator whose Secrets are all accounted for.
func KnownOperator(actor workload.Actor) bool {
	for _, image := range actor.Images {
		for _, name := range knownOperators {
			if strings.Contains(image, name) {
				return true
			}
		}
	}
	return false
}

// Declared finds the resource in a cluster that promises the object.
func Declared(s *snapshot.Snapshot, key object.Key) (Declaration, bool) {
	for _, d := range declarers {
		for _, o := range s.List(d.group, d.kind) {
			if declaration, ok := Declares(o, key); ok {
				return declaration, true
			}
		}
	}
	return Declaration{}, false
}

// Declares reports whether one resource promises the object.
func Declares(o *object.Object, key object.Key) (Declaration, bool) {
	for _, declaration := range Declarations(o) {
		promised := declaration.Object
		inNamespace := promised.Namespace == "" || promised.Namespace == key.Namespace
		if promised.Kind == key.Kind && promised.Name == key.Name && inNamespace {
			return declaration, true
		}
	}
	return Declaration{}, false
}

// Declarations lists what one resource promises.
func Declarations(o *object.Object) []Declaration {
	key := object.KeyOf(o)
	for _, d := range declarers {
		if key.Is(d.group, d.kind) {
			return d.declares(o)
		}
	}
	return nil
}

// DeclaringKinds lists the kinds whose resources promise others.
func DeclaringKinds() (kinds []schema.GroupKind) {
	for _, d := range declarers {
		kinds = append(kinds, schema.GroupKind{Group: d.group, Kind: d.kind})
	}
	return kinds
}

// AllDeclared lists what the resources in a cluster promise.
func AllDeclared(s *snapshot.Snapshot) (all []Declaration) {
	for _, d := range declarers {
		for _, o := range s.List(d.group, d.kind) {
			all = append(all, d.declares(o)...)
		}
	}
	return all
}

func secret(o *object.Object, name string, keys []string) []Declaration {
	return []Declaration{{By: object.RefOf(o), Object: object.Core("Secret", o.GetNamespace(), name), Keys: keys}}
}

func fieldOrOwnName(o *object.Object, fields ...string) string {
	if name := object.String(o, fields...); name != "" {
		return name
	}
	return o.GetName()
}

func stringsUnder(items []any, field string) []string {
	var all []string
	for _, item := range items {
		if text, ok := object.Fields(field).Get(item).(string); ok {
			all = append(all, text)
		}
	}
	return all
}
