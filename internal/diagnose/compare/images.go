package compare

import (
	"path"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
)

// ImageChange is an image that takes the place of another. From is empty for one that is new, and To for one that goes.
type ImageChange struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Images lists the images that only one of two sets of objects names, in any field called image.
func Images(from, to []*object.Object) (changes []ImageChange) {
	before := imagesOf(from)
	after := imagesOf(to)

	gone := slices.DeleteFunc(slices.Clone(before), func(image string) bool { return slices.Contains(after, image) })
	for _, image := range after {
		if slices.Contains(before, image) {
			continue
		}

		change := ImageChange{To: image}
		isSameProgram := func(old string) bool { return programOf(old) == programOf(image) }
		if i := slices.IndexFunc(gone, isSameProgram); i >= 0 {
			change.From = gone[i]
			gone = slices.Delete(gone, i, i+1)
		}
		changes = append(changes, change)
	}

	for _, image := range gone {
		changes = append(changes, ImageChange{From: image})
	}
	return changes
}

// MaskedImages masks the secrets in the names of images, in place.
func MaskedImages(changes []ImageChange, secrets *redact.Redactor) []ImageChange {
	for i, change := range changes {
		changes[i] = ImageChange{From: secrets.Text(change.From), To: secrets.Text(change.To)}
	}
	return changes
}

func imagesOf(objects []*object.Object) (images []string) {
	for _, o := range objects {
		key := object.KeyOf(o)
		if key.IsCRD() || key.Kind == "Application" {
			continue
		}

		object.Walk(o.Object["spec"], func(at object.Path, value any) bool {
			if image, _ := value.(string); image != "" && at.Last() == "image" {
				images = append(images, image)
			}
			return true
		})
	}
	return slices.Compact(slices.Sorted(slices.Values(images)))
}

// programOf is the last part of an image's name, which stays when its registry, its tag or its digest changes.
func programOf(image string) string {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return name
}
