package workload

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/rehearse/rehearse/internal/model/object"
)

// SetUpFault returns why a kubelet would not set up the pod's volumes, or nil. Absent objects are among its Needs.
func (t *Template) SetUpFault(around Surroundings) *Fault {
	for i, volume := range t.Spec.Volumes {
		if !t.Mounts(volume.Name) {
			continue
		}

		if field, why := t.volumeFault(volume, around); why != "" {
			return &Fault{
				Reason:  FailedMount,
				Path:    t.Path.Field("spec", "volumes").Item(i, "name="+volume.Name).Join(field),
				Message: fmt.Sprintf("volume %s cannot be mounted: %s", volume.Name, why),
				Fix:     "Correct the volume.",
			}
		}
	}
	return nil
}

func (t *Template) volumeFault(volume corev1.Volume, around Surroundings) (field object.Path, why string) {
	switch {
	case volume.EmptyDir != nil:
		return object.Fields("emptyDir", "medium"), t.mediumFault(volume.EmptyDir.Medium)

	case volume.CSI != nil:
		driver := around.Driver(volume.CSI.Driver)
		if driver != nil && !slices.Contains(driver.Spec.VolumeLifecycleModes, storagev1.VolumeLifecycleEphemeral) {
			why = fmt.Sprintf("it is inline, and CSIDriver %s lacks Ephemeral in its volumeLifecycleModes", driver.Name)
		}
		return object.Fields("csi", "driver"), why

	case volume.PersistentVolumeClaim != nil:
		if claim := around.Claim(t.Namespace, volume.PersistentVolumeClaim.ClaimName); claim != nil {
			why = t.modeFault(volume.Name, claim)
		}
		return object.Fields("persistentVolumeClaim"), why

	case volume.DownwardAPI != nil:
		return object.Fields("downwardAPI"), t.downwardFault(volume.DownwardAPI.Items)

	case volume.Projected != nil:
		var items []corev1.DownwardAPIVolumeFile
		for _, source := range volume.Projected.Sources {
			if source.DownwardAPI != nil {
				items = append(items, source.DownwardAPI.Items...)
			}
		}
		return object.Fields("projected"), t.downwardFault(items)
	}

	for _, kind := range removedVolumes {
		if object.Has(object.From(&volume), kind) {
			return object.Fields(kind), fmt.Sprintf("a kubelet no longer mounts %s volumes", kind)
		}
	}
	return nil, ""
}

// removedVolumes are the types that the API still has, and that a kubelet neither mounts nor hands to a CSI driver.
var removedVolumes = []string{
	"cephfs", "flocker", "gitRepo", "glusterfs", "photonPersistentDisk", "quobyte", "rbd", "scaleIO", "storageos",
}

func (t *Template) mediumFault(medium corev1.StorageMedium) string {
	if medium == corev1.StorageMediumDefault || medium == corev1.StorageMediumMemory {
		return ""
	}

	size, isSized := strings.CutPrefix(string(medium), string(corev1.StorageMediumHugePagesPrefix))
	if medium != corev1.StorageMediumHugePages && !isSized {
		return fmt.Sprintf("unknown storage medium %q. A kubelet knows Memory and HugePages", medium)
	}

	// Huge pages need a limit, and the request is the same.
	wanted, _ := resource.ParseQuantity(size)
	sizes := 0
	for name := range resourcehelper.PodLimits(&corev1.Pod{Spec: t.Spec}, resourcehelper.PodResourcesOptions{}) {
		written, isHuge := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
		asked, _ := resource.ParseQuantity(written)
		if isHuge && (!isSized || asked.Cmp(wanted) == 0) {
			sizes++
		}
	}

	if sizes != 1 {
		return fmt.Sprintf("the medium %s needs the pod to request huge pages of exactly that one size", medium)
	}
	return ""
}

// modeFault finds a raw block claim that is used as a file system, or the other way round.
func (t *Template) modeFault(volume string, claim *corev1.PersistentVolumeClaim) string {
	isMount := func(mount corev1.VolumeMount) bool { return mount.Name == volume }

	for _, c := range t.Containers() {
		if isBlock(claim) && slices.ContainsFunc(c.VolumeMounts, isMount) {
			return "its claim has volumeMode Block, so it belongs in volumeDevices"
		}

		for _, device := range c.VolumeDevices {
			switch {
			case device.Name != volume:
			case !isBlock(claim):
				return "its claim has volumeMode Filesystem, so it belongs in volumeMounts"
			case !path.IsAbs(device.DevicePath):
				return fmt.Sprintf("the devicePath %s is no absolute path", device.DevicePath)
			}
		}
	}
	return ""
}

func isBlock(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeMode != nil && *claim.Spec.VolumeMode == corev1.PersistentVolumeBlock
}

func (t *Template) downwardFault(items []corev1.DownwardAPIVolumeFile) string {
	for _, item := range items {
		if from := item.ResourceFieldRef; from != nil && !t.hasContainer(from.ContainerName) {
			return fmt.Sprintf("%s is read from the container %s, which the pod lacks", item.Path, from.ContainerName)
		}
	}
	return ""
}

// longestHostName is the most that the kernel takes.
const longestHostName = 64

// SandboxFault returns why a kubelet would not create a pod's sandbox, or nil. It needs a real pod's name.
func (t *Template) SandboxFault() *Fault {
	if t.Spec.SetHostnameAsFQDN == nil || !*t.Spec.SetHostnameAsFQDN || t.Spec.Subdomain == "" {
		return nil
	}

	name := fmt.Sprintf("%s.%s.%s.svc.cluster.local", cmp.Or(t.Spec.Hostname, t.Name), t.Spec.Subdomain, t.Namespace)
	if len(name) <= longestHostName {
		return nil
	}

	return &Fault{
		Reason: "FailedCreatePodSandBox",
		Path:   object.Fields("spec", "setHostnameAsFQDN"),
		Message: fmt.Sprintf("setHostnameAsFQDN gives a host name of %d characters, and the kernel takes %d",
			len(name), longestHostName),
		Fix: "Shorten the workload's, the Service's or the namespace's name.",
	}
}
