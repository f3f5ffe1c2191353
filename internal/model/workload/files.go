package workload

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// File is a file that a kubelet writes into a volume.
type File struct {
	Text string
	Mode int32
}

// folder is what a kubelet writes into a volume. It is open if a source could not be read, which may add any file.
type folder struct {
	files map[string]File
	open  bool
}

// Mount is one of a container's mounts.
type Mount struct {
	corev1.VolumeMount
	// At is the clean, absolute form of its mountPath, and Path leads to it from the top of the workload.
	At   string
	Path object.Path
	// Volume is empty for a claim that a StatefulSet makes.
	Volume corev1.Volume
}

// MountsOf lists a container's mounts.
func (t *Template) MountsOf(c Container) []Mount {
	mounts := make([]Mount, len(c.VolumeMounts))
	for i, mount := range c.VolumeMounts {
		mounts[i] = Mount{
			VolumeMount: mount,
			At:          path.Join("/", mount.MountPath),
			Path:        c.Path.Field("volumeMounts").Item(i, ""),
		}

		isIt := func(volume corev1.Volume) bool { return volume.Name == mount.Name }
		if j := slices.IndexFunc(t.Spec.Volumes, isIt); j >= 0 && !slices.Contains(t.OwnClaims, mount.Name) {
			mounts[i].Volume = t.Spec.Volumes[j]
		}
	}
	return mounts
}

// enclosing returns the deepest mount that is at a place, or above it.
func enclosing(mounts []Mount, place string) (deepest Mount, found bool) {
	for _, mount := range mounts {
		holdsIt := place == mount.At || strings.HasPrefix(place, mount.At+"/")
		if holdsIt && len(mount.At) > len(deepest.At) {
			deepest = mount
			found = true
		}
	}
	return deepest, found
}

// isWritten reports whether a kubelet writes a volume's files from objects of the API. Such a volume is read-only.
func isWritten(volume corev1.Volume) bool {
	return volume.ConfigMap != nil || volume.Secret != nil || volume.Projected != nil || volume.DownwardAPI != nil
}

// folderOf is open, and has no files, for a volume that a kubelet does not write.
func (t *Template) folderOf(volume corev1.Volume, read ConfigReader) *folder {
	f := &folder{files: map[string]File{}}
	configMap := func(name string) object.Key { return object.Core("ConfigMap", t.Namespace, name) }
	secret := func(name string) object.Key { return object.Core("Secret", t.Namespace, name) }

	switch {
	case volume.ConfigMap != nil:
		f.add(read, configMap(volume.ConfigMap.Name), volume.ConfigMap.Items, volume.ConfigMap.DefaultMode)

	case volume.Secret != nil:
		f.add(read, secret(volume.Secret.SecretName), volume.Secret.Items, volume.Secret.DefaultMode)

	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			switch {
			case source.ConfigMap != nil:
				f.add(read, configMap(source.ConfigMap.Name), source.ConfigMap.Items, volume.Projected.DefaultMode)
			case source.Secret != nil:
				f.add(read, secret(source.Secret.Name), source.Secret.Items, volume.Projected.DefaultMode)
			default:
				f.open = true
			}
		}

	case volume.DownwardAPI != nil:
		for _, item := range volume.DownwardAPI.Items {
			f.files[path.Clean(item.Path)] = File{Mode: modeOf(item.Mode, volume.DownwardAPI.DefaultMode)}
		}

	default:
		f.open = true
	}
	return f
}

func (f *folder) add(read ConfigReader, source object.Key, items []corev1.KeyToPath, defaultMode *int32) {
	entries, _ := read(source)
	f.open = f.open || len(entries) == 0

	for _, item := range items {
		if text, has := entries[item.Key]; has {
			f.files[path.Clean(item.Path)] = File{text, modeOf(item.Mode, defaultMode)}
		}
	}

	if len(items) == 0 {
		for key, text := range entries {
			f.files[key] = File{text, modeOf(nil, defaultMode)}
		}
	}
}

func modeOf(own, ofVolume *int32) int32 {
	return *cmp.Or(own, ofVolume, new(corev1.ConfigMapVolumeSourceDefaultMode))
}

// FileAt returns the file that a container finds at an absolute path, if a kubelet has written it.
func (t *Template) FileAt(c Container, place string, read ConfigReader) (File, bool) {
	mount, mounted := enclosing(t.MountsOf(c), path.Clean(place))
	if !mounted {
		return File{}, false
	}

	file, written := t.folderOf(mount.Volume, read).files[mount.inVolume(place)]
	return file, written
}

// inVolume is the path inside the volume of a place at or under the mount.
func (m Mount) inVolume(place string) string {
	return path.Join(".", m.SubPath, strings.TrimPrefix(path.Clean(place), m.At))
}
