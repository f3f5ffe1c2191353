package simulate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/rehearse/rehearse/internal/model/workload"
)

// syncClaim provisions a volume once the real binder asks for one. The binder and the scheduler decide when
// that is, so both binding modes work.
func (s *Simulator) syncClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	provisioner := claim.Annotations[volume.AnnStorageProvisioner]
	wantsNewVolume := provisioner != "" && claim.Spec.VolumeName == "" && claim.Spec.Selector == nil
	if !wantsNewVolume || !s.provisions(provisioner) {
		return nil
	}
	if workload.ProvisionFault(claim, provisioner) != nil || s.lacksDataSource(ctx, claim) {
		return nil
	}

	class, err := s.informers.Storage().V1().StorageClasses().Lister().Get(volume.GetPersistentVolumeClaimClass(claim))
	if err != nil {
		return err
	}

	provisioned := volumeFor(claim, class.Name, provisioner)
	_, err = s.client.CoreV1().PersistentVolumes().Create(ctx, provisioned, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (s *Simulator) lacksDataSource(ctx context.Context, claim *corev1.PersistentVolumeClaim) bool {
	source, has := workload.DataSource(claim)
	if !has {
		return false
	}
	if source.Group == "" {
		return s.around.Claim(source.Namespace, source.Name) == nil
	}

	snapshot := s.client.Discovery().RESTClient().Get().
		AbsPath("/apis", source.Group, "v1", "namespaces", source.Namespace, "volumesnapshots", source.Name)
	return snapshot.Do(ctx).Error() != nil
}

// nodeOf keeps the pods of a volume that is a folder on the node which has that folder.
func nodeOf(claim *corev1.PersistentVolumeClaim, provisioner string) *corev1.VolumeNodeAffinity {
	node := claim.Annotations[volume.AnnSelectedNode]
	if provisioner != workload.LocalPath || node == "" {
		return nil
	}

	onNode := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
	}}
	return &corev1.VolumeNodeAffinity{
		Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{onNode}},
	}
}

func volumeFor(claim *corev1.PersistentVolumeClaim, className, provisioner string) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Annotations: map[string]string{volume.AnnDynamicallyProvisioned: provisioner},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: corev1.ResourceList{
				corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage(),
			},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			NodeAffinity:                  nodeOf(claim, provisioner),
			StorageClassName:              className,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1",
				Kind:       "PersistentVolumeClaim",
				Namespace:  claim.Namespace,
				Name:       claim.Name,
				UID:        claim.UID,
			},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "simulated.rehearse", VolumeHandle: name},
			},
		},
	}
}

func (s *Simulator) provisions(provisioner string) bool {
	env := s.environment.Load()
	return provisioner != volume.NotSupportedProvisioner && (env == nil || env.provisioners[provisioner])
}

// syncService gives a LoadBalancer Service an address. One that names a class waits for that class's controller.
func (s *Simulator) syncService(ctx context.Context, service *corev1.Service) error {
	env := s.environment.Load()
	needsAddress := service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(service.Status.LoadBalancer.Ingress) == 0
	isServed := env == nil || (env.LoadBalancer && service.Spec.LoadBalancerClass == nil)
	if !needsAddress || !isServed {
		return nil
	}

	service = service.DeepCopy()
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: s.nextAddress()}}
	_, err := s.client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
	return err
}

// syncIngress gives an Ingress an address if its class has a controller.
func (s *Simulator) syncIngress(ctx context.Context, ingress *networkingv1.Ingress) error {
	class := ingress.Annotations["kubernetes.io/ingress.class"]
	if ingress.Spec.IngressClassName != nil {
		class = *ingress.Spec.IngressClassName
	}

	env := s.environment.Load()
	needsAddress := len(ingress.Status.LoadBalancer.Ingress) == 0
	isServed := env == nil || env.ingressClasses[class]
	if !needsAddress || !isServed {
		return nil
	}

	ingress = ingress.DeepCopy()
	ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: s.nextAddress()}}
	_, err := s.client.NetworkingV1().Ingresses(ingress.Namespace).UpdateStatus(ctx, ingress, metav1.UpdateOptions{})
	return err
}
