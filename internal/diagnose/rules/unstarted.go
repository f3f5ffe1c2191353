package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Why a real kubelet does not start a container.

func (c liveContainer) cannotPull(waiting *corev1.ContainerStateWaiting) Finding {
	// While it backs off, a kubelet may not repeat why.
	why := waiting.Message
	for _, event := range c.Now.Events(c.id(), "Failed") {
		if len(event.Message) > len(why) && !strings.Contains(why, "rpc error") {
			why = event.Message
		}
	}

	image := cmp.Or(c.spec.Image, c.status.Image)
	return c.finding(c.field("image"), fmt.Sprintf("cannot pull its image %s (%s): %s", image, waiting.Reason, why))
}

// mayBeRoot is about an image whose user is root, or is given by a name, under runAsNonRoot.
func (c liveContainer) mayBeRoot(message string) Finding {
	path := c.template.Path.Field("spec", "securityContext", "runAsNonRoot")
	if own := c.spec.SecurityContext; own != nil && own.RunAsNonRoot != nil {
		path = c.field("securityContext", "runAsNonRoot")
	}

	why, _, _ := strings.Cut(message, " (pod: ")
	f := c.finding(path, "is not started: "+why)
	f.Fix = "Set runAsUser to the number of a user that the image works with, or use an image that names such a number."
	return f
}

// cannotStart is about a container whose process the runtime could not start.
func (c liveContainer) cannotStart() Finding {
	why := c.lastEnd().Message
	if _, own, found := strings.Cut(why, "unable to start container process: "); found {
		why = strings.TrimSuffix(own, ": unknown")
	}

	f := c.finding(c.field(), "cannot be started: "+why)
	if !strings.Contains(why, "exec: ") {
		return f
	}

	f.Fix = "Name a program that the image has, and may run."
	f.Path = c.field("image")
	if len(c.spec.Command) > 0 {
		f.Path = c.field("command").Item(0, "")
	} else if len(c.spec.Args) > 0 && strings.Contains(why, strconv.Quote(c.spec.Args[0])) {
		f.Path = c.field("args").Item(0, "")
		f.Fix = "The image has no entry point, so the first argument is taken for the program. Give a command."
	}
	return f
}

var LoadedImagePulled = define(Rule{
	ID:       "loaded-image-pulled",
	Severity: finding.Watch,
	Topic:    running,
	Meaning: "A container uses an image of `--load-image` with the pull policy `Always`, which is the default for the " +
		"tag `latest`. Its kubelet then runs what the registry has, and not the image that was loaded.",
	Remedy: "Set imagePullPolicy to IfNotPresent, or give the image another tag than latest.",
})

// PulledThoughLoaded finds the containers that would not run the image which the user has put on the nodes.
func PulledThoughLoaded(record *delivery.Record, loaded []string) (found []Finding) {
	if len(loaded) == 0 {
		return nil
	}

	for _, o := range record.Objects() {
		template := workload.TemplateOf(o)
		if template == nil {
			continue
		}

		for _, c := range template.Containers() {
			image := fullName(c.Image)
			isIt := func(other string) bool { return fullName(other) == image }
			byDefault := c.ImagePullPolicy == "" && strings.HasSuffix(image, ":latest")
			if !slices.ContainsFunc(loaded, isIt) || (c.ImagePullPolicy != corev1.PullAlways && !byDefault) {
				continue
			}

			found = append(found, LoadedImagePulled.In(record, Finding{
				Cause:  image,
				Object: new(template.Owner),
				Path:   c.Path.Field("imagePullPolicy"),
				Message: fmt.Sprintf("Container %s of %s always pulls %s, so the image of --load-image does not run.",
					c.Name, template.Owner, c.Image),
			}))
		}
	}
	return found
}

// fullName is an image's name with its registry and its tag.
func fullName(image string) string {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return image
	}
	return named.String()
}
