package controlplane

import (
	"context"
	"fmt"
	"path"

	clientv3 "go.etcd.io/etcd/client/v3"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	scheduling "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"
)

// seededHooks are the API server's post-start hooks that seed replaces, because each sleeps a second before it begins.
var seededHooks = []string{"rbac/bootstrap-roles", "scheduling/bootstrap-system-priority-classes"}

type storedObject interface {
	runtime.Object
	metav1.Object
}

// seed writes Kubernetes' own default roles and priority classes to etcd in one transaction.
func (s *store) seed(ctx context.Context) error {
	objects := bootstrapObjects()

	codecs := legacyscheme.Codecs
	protobuf, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	versions := schema.GroupVersions{rbacv1.SchemeGroupVersion, schedulingv1.SchemeGroupVersion}
	encoder := codecs.WithoutConversion().EncoderForVersion(protobuf.Serializer, versions)

	var puts []clientv3.Op
	for resource, list := range objects {
		for _, o := range list {
			o.SetUID(uuid.NewUUID())
			o.SetCreationTimestamp(metav1.Now())
			data, err := runtime.Encode(encoder, o)
			if err != nil {
				return fmt.Errorf("encoding %s %s: %w", resource, o.GetName(), err)
			}

			key := path.Join("/registry", resource, o.GetNamespace(), o.GetName())
			puts = append(puts, clientv3.OpPut(key, string(data)))
		}
	}

	_, err := s.client.Txn(ctx).Then(puts...).Commit()
	return err
}

// bootstrapObjects returns the default objects by the name of their resource.
func bootstrapObjects() map[string][]storedObject {
	objects := map[string][]storedObject{}
	for _, role := range append(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()...) {
		objects["clusterroles"] = append(objects["clusterroles"], &role)
	}

	for _, binding := range append(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()...) {
		objects["clusterrolebindings"] = append(objects["clusterrolebindings"], &binding)
	}

	for _, roles := range bootstrappolicy.NamespaceRoles() {
		for _, role := range roles {
			objects["roles"] = append(objects["roles"], &role)
		}
	}

	for _, bindings := range bootstrappolicy.NamespaceRoleBindings() {
		for _, binding := range bindings {
			objects["rolebindings"] = append(objects["rolebindings"], &binding)
		}
	}

	for _, class := range scheduling.SystemPriorityClasses() {
		objects["priorityclasses"] = append(objects["priorityclasses"], class)
	}

	return objects
}
