package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Need is an object that a pod reads.
type Need struct {
	Object object.Key
	// Keys must all be in the Secret or ConfigMap.
	Keys     []string
	Optional bool
	// Volume or Container says who reads it. A kubelet mounts volumes before it starts any container.
	Volume, Container string
	// Path leads to the reference from the top of the workload.
	Path object.Path
}

// Needs lists the Secrets, ConfigMaps and claims that the pod reads, volumes first.
func (t *Template) Needs() []Need {
	var needs []Need
	for i, volume := range t.Spec.Volumes {
		// A kubelet sets up only the volumes that a container uses.
		if slices.Contains(t.OwnClaims, volume.Name) ||
			(volume.PersistentVolumeClaim == nil && !t.Mounts(volume.Name)) {
			continue
		}
		for _, need := range volumeNeeds(volume, t.Path.Field("spec", "volumes").Item(i, "name="+volume.Name)) {
			need.Volume = volume.Name
			needs = append(needs, need)
		}
	}

	for _, container := range t.Containers() {
		for _, need := range environmentNeeds(container) {
			need.Container = container.Name
			needs = append(needs, need)
		}
	}

	for i := range needs {
		needs[i].Object.Namespace = t.Namespace
	}
	return needs
}

// Mounts reports whether a container uses the volume.
func (t *Template) Mounts(volume string) bool {
	return slices.ContainsFunc(t.Containers(), func(c Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) ||
			slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume })
	})
}

func volumeNeeds(volume corev1.Volume, path object.Path) []Need {
	switch {
	case volume.Secret != nil:
		return []Need{
			need(
				"Secret",
				volume.Secret.SecretName,
				volume.Secret.Optional,
				path.Field("secret", "secretName"),
				itemKeys(volume.Secret.Items)...),
		}
	case volume.ConfigMap != nil:
		return []Need{
			need(
				"ConfigMap",
				volume.ConfigMap.Name,
				volume.ConfigMap.Optional,
				path.Field("configMap", "name"),
				itemKeys(volume.ConfigMap.Items)...),
		}
	case volume.PersistentVolumeClaim != nil:
		return []Need{
			need(
				"PersistentVolumeClaim",
				volume.PersistentVolumeClaim.ClaimName,
				nil,
				path.Field("persistentVolumeClaim", "claimName"),
			),
		}
	case volume.CSI != nil && volume.CSI.NodePublishSecretRef != nil:
		return []Need{
			need(
				"Secret",
				volume.CSI.NodePublishSecretRef.Name,
				nil,
				path.Field("csi", "nodePublishSecretRef", "name"),
			),
		}
	case volume.Projected == nil:
		return nil
	}

	var needs []Need
	for i, source := range volume.Projected.Sources {
		at := path.Field("projected", "sources").Item(i, "")
		if s := source.Secret; s != nil {
			needs = append(needs, need("Secret", s.Name, s.Optional, at.Field("secret", "name"), itemKeys(s.Items)...))
		}
		if c := source.ConfigMap; c != nil {
			needs = append(
				needs,
				need("ConfigMap", c.Name, c.Optional, at.Field("configMap", "name"), itemKeys(c.Items)...),
			)
		}
	}
	return needs
}

func environmentNeeds(container Container) []Need {
	var needs []Need
	for i, from := range container.EnvFrom {
		at := container.Path.Field("envFrom").Item(i, "")
		if s := from.SecretRef; s != nil {
			needs = append(needs, need("Secret", s.Name, s.Optional, at.Field("secretRef", "name")))
		}
		if c := from.ConfigMapRef; c != nil {
			needs = append(needs, need("ConfigMap", c.Name, c.Optional, at.Field("configMapRef", "name")))
		}
	}

	for i, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}

		at := container.Path.Field("env").Item(i, "name="+variable.Name).Field("valueFrom")
		if s := variable.ValueFrom.SecretKeyRef; s != nil {
			needs = append(needs, need("Secret", s.Name, s.Optional, at.Field("secretKeyRef", "name"), s.Key))
		}
		if c := variable.ValueFrom.ConfigMapKeyRef; c != nil {
			needs = append(needs, need("ConfigMap", c.Name, c.Optional, at.Field("configMapKeyRef", "name"), c.Key))
		}
	}
	return needs
}

func need(kind, name string, optional *bool, path object.Path, keys ...string) Need {
	return Need{
		Object:   object.Key{Kind: kind, Name: name},
		Keys:     keys,
		Optional: optional != nil && *optional,
		Path:     path,
	}
}

func itemKeys(items []corev1.KeyToPath) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = item.Key
	}
	return keys
}
