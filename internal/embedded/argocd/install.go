package argocd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/embedded/controlplane"
	"github.com/rehearse/rehearse/internal/gitops/argo"
)

var defaultSettings = map[string]string{
	// The kinds that a stock installation of Argo CD ignores.
	"resource.exclusions": `
- {apiGroups: ["", discovery.k8s.io], kinds: [Endpoints, EndpointSlice]}
- {apiGroups: [coordination.k8s.io], kinds: [Lease]}
- {apiGroups: [certificates.k8s.io], kinds: [CertificateSigningRequest]}
- {apiGroups: [cert-manager.io], kinds: [CertificateRequest]}
- {apiGroups: [cilium.io], kinds: [CiliumIdentity, CiliumEndpoint, CiliumEndpointSlice]}
`,
	// Argo CD's own API server holds nothing else that an Application could manage.
	"resource.inclusions": `
- {apiGroups: [argoproj.io], kinds: ["*"], clusters: ["` + v1alpha1.KubernetesInternalAPIServerAddr + `"]}
`,
	// Ignoring resource updates only saves refreshes, and those wait for their turn anyway.
	"resource.ignoreResourceUpdatesEnabled": "false",
}

// install creates what Argo CD's manifests would: its CRDs, settings and default project.
func (s *server) install(ctx context.Context, config *rest.Config, userSettings map[string]string) error {
	data := maps.Clone(defaultSettings)
	maps.Copy(data, userSettings)

	core := s.core.CoreV1()
	create := metav1.CreateOptions{}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: argo.Namespace}}
	if _, err := core.Namespaces().Create(ctx, namespace, create); err != nil {
		return err
	}

	labelled := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/part-of": "argocd"}}
	}
	settings := &corev1.ConfigMap{ObjectMeta: labelled(common.ArgoCDConfigMapName), Data: data}
	secret := &corev1.Secret{
		ObjectMeta: labelled(common.ArgoCDSecretName),
		StringData: map[string]string{"server.secretkey": "nothing is signed"},
	}

	_, settingsErr := core.ConfigMaps(argo.Namespace).Create(ctx, settings, create)
	_, secretErr := core.Secrets(argo.Namespace).Create(ctx, secret, create)
	err := errors.Join(
		settingsErr,
		secretErr,
		createCRD(ctx, config, "Application"),
		createCRD(ctx, config, "AppProject"),
	)
	if err != nil {
		return err
	}

	_, err = s.apps.ArgoprojV1alpha1().AppProjects(argo.Namespace).Create(ctx, argo.OpenProject("default"), create)
	return err
}

// createCRD defines one of Argo CD's kinds, and returns once the API server serves it.
func createCRD(ctx context.Context, config *rest.Config, kind string) error {
	plural := strings.ToLower(kind) + "s"
	client := clientset.NewForConfigOrDie(config)
	crds := client.ApiextensionsV1().CustomResourceDefinitions()

	created, err := crds.Create(ctx, schemalessCRD(kind, plural), metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("defining %s: %w", kind, err)
	}

	// For the sake of its peers, an API server delays each create by two seconds while a CRD is new.
	// This server has no peers, so the CRD's Established condition is backdated.
	backdate := func() bool {
		crd, err := crds.Get(ctx, created.Name, metav1.GetOptions{})
		if err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			return false
		}

		established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established)
		established.LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
		_, err = crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{})
		return err == nil
	}
	if err := controlplane.Until(ctx, backdate); err != nil {
		return err
	}

	return controlplane.Until(ctx, func() bool {
		list := client.Discovery().RESTClient().Get().AbsPath("/apis/argoproj.io/v1alpha1", plural)
		return list.Do(ctx).Error() == nil
	})
}

// schemalessCRD accepts any fields, because Argo CD's module does not export its own CRDs.
func schemalessCRD(kind, plural string) *apiextensionsv1.CustomResourceDefinition {
	anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + ".argoproj.io"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "argoproj.io",
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name:    "v1alpha1",
				Served:  true,
				Storage: true,
				Schema:  &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything},
			}},
		},
	}
}
