package simulate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
)

// provision makes a volume once the real binder asks for one. The binder and the scheduler decide when
// that is, so both binding modes work.
func (w *World) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	provisioner := claim.Annotations[volume.AnnStorageProvisioner]
	if provisioner == "" || claim.Spec.VolumeName != "" || claim.Spec.Selector != nil || !w.provisions(provisioner) {
		return nil
	}

	class, err := w.informers.Storage().V1().StorageClasses().Lister().Get(volume.GetPersistentVolumeClaimClass(claim))
	if err != nil {
		return err
	}

	name := "pvc-" + string(claim.UID)
	_, err = w.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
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
			StorageClassName:              class.Name,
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
	}, metav1.CreateOptions{})

	if apierrors.IsAlreadyExists(err) {
		return nil
	}

	return err
}

func (w *World) provisions(provisioner string) bool {
	around := w.surroundings.Load()
	return provisioner != volume.NotSupportedProvisioner && (around == nil || around.provisioners[provisioner])
}

// balance gives a LoadBalancer Service an address. One that names a class waits for that class's controller.
func (w *World) balance(ctx context.Context, service *corev1.Service) error {
	around := w.surroundings.Load()
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer || len(service.Status.LoadBalancer.Ingress) > 0 ||
		(around != nil && (!around.LoadBalancer || service.Spec.LoadBalancerClass != nil)) {
		return nil
	}
	service = service.DeepCopy()
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: w.nextAddress()}}
	_, err := w.client.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
	return err
}

// route gives an Ingress an address if its class has a controller.
func (w *World) route(ctx context.Context, ingress *networkingv1.Ingress) error {
	class := ingress.Annotations["kubernetes.io/ingress.class"]
	if ingress.Spec.IngressClassName != nil {
		class = *ingress.Spec.IngressClassName
	}
	if around := w.surroundings.Load(); len(ingress.Status.LoadBalancer.Ingress) > 0 ||
		(around != nil && !around.ingressClasses[class]) {
		return nil
	}

	ingress = ingress.DeepCopy()
	ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: w.nextAddress()}}
	_, err := w.client.NetworkingV1().Ingresses(ingress.Namespace).UpdateStatus(ctx, ingress, metav1.UpdateOptions{})
	return err
}
