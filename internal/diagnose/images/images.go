// Package images asks registries whether they have the images that a delivery names. It reads only manifests
// and image configurations, never layers.
package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// use is one container's image, and the platforms of the nodes that its pod may run on.
type use struct {
	record    *delivery.Record
	owner     object.Ref
	path      object.Path
	image     string
	platforms []string
}

// Check returns a finding for each image that is missing, lacks a platform, or could not be looked up.
func Check(ctx context.Context, access oci.Access, records []*delivery.Record) (found []finding.Finding) {
	uses := usesIn(records)

	// Each image is looked up once, however many containers use it.
	lookups := map[string]func() ([]string, error){}
	var group errgroup.Group
	group.SetLimit(8)
	for _, u := range uses {
		if lookups[u.image] != nil {
			continue
		}

		lookup := sync.OnceValues(func() ([]string, error) { return platformsOf(ctx, access, u.image) })
		lookups[u.image] = lookup
		group.Go(func() error {
			_, err := lookup()
			return err
		})
	}
	_ = group.Wait() // each lookup keeps its own error

	for _, u := range uses {
		offered, err := lookups[u.image]()
		f, isProblem := u.judge(offered, err)
		if !isProblem {
			continue
		}

		f.Cause = u.image
		f.Path = u.path
		f.Field = u.path.String()
		found = append(found, f)
	}

	return found
}

// judge turns the result of looking up the image into a finding, if there is a problem.
func (u use) judge(offered []string, err error) (_ finding.Finding, isProblem bool) {
	if isMissing(err) {
		message := fmt.Sprintf("%s names the image %s, which does not exist.", u.owner, u.image)
		return rules.MissingImage.In(u.record, finding.Finding{Object: &u.owner, Message: message}), true
	}
	if err != nil {
		message := fmt.Sprintf("The image %s of %s could not be checked: %v.", u.image, u.owner, err)
		return rules.UncheckedImage.In(u.record, finding.Finding{Object: &u.owner, Message: message}), true
	}

	for _, platform := range u.platforms {
		if !slices.Contains(offered, platform) {
			message := fmt.Sprintf("%s may run on %s, and its image %s is only for %v.",
				u.owner, platform, u.image, offered)
			return rules.MissingImage.In(u.record, finding.Finding{Object: &u.owner, Message: message}), true
		}
	}
	return finding.Finding{}, false
}

// isMissing reports whether an error means that the image does not exist: its name is invalid, or the registry
// answered 404.
func isMissing(err error) bool {
	refusal, _ := errors.AsType[*transport.Error](err)
	isNotFound := refusal != nil && refusal.StatusCode == http.StatusNotFound
	return errors.Is(err, &name.ErrBadName{}) || isNotFound
}

// usesIn lists the images that the nodes would pull for the delivered workloads.
func usesIn(records []*delivery.Record) (uses []use) {
	for _, record := range records {
		for _, item := range record.Items {
			template := workload.TemplateOf(item.Object)
			if template == nil || record.After == nil {
				continue
			}

			platforms := nodePlatforms(template, record.After.List("", "Node"))
			add := func(field string, containers []corev1.Container) {
				for i, c := range containers {
					if c.ImagePullPolicy != corev1.PullNever {
						path := template.Path.Field("spec", field).Item(i, c.Name).Field("image")
						uses = append(uses, use{record, template.Owner, path, c.Image, platforms})
					}
				}
			}

			add("initContainers", template.Spec.InitContainers)
			add("containers", template.Spec.Containers)
		}
	}

	return uses
}

// nodePlatforms lists the platform, as os/architecture, of each node that a workload's pods may run on.
func nodePlatforms(template *workload.Template, nodes []*object.Object) (platforms []string) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: template.Spec})
	for _, o := range nodes {
		node := object.As[corev1.Node](o)
		isNamed := node.Name == template.Spec.NodeName
		isSchedulable := template.Spec.NodeName == "" &&
			template.Tolerates(node, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
		matchesAffinity, _ := affinity.Match(node)

		if matchesAffinity && (isNamed || isSchedulable) {
			labels := o.GetLabels()
			platforms = append(platforms, labels[corev1.LabelOSStable]+"/"+labels[corev1.LabelArchStable])
		}
	}
	return platforms
}

// platformsOf lists an image's platforms, as os/architecture.
func platformsOf(ctx context.Context, access oci.Access, image string) (all []string, _ error) {
	reference, err := name.ParseReference(image, access.Naming()...)
	if err != nil {
		return nil, err
	}

	described, err := remote.Get(reference, access.Options(ctx)...)
	if err != nil {
		return nil, err
	}

	if !described.MediaType.IsIndex() {
		single, err := described.Image()
		if err != nil {
			return nil, err
		}

		config, err := single.ConfigFile()
		if err != nil {
			return nil, err
		}
		return []string{config.OS + "/" + config.Architecture}, nil
	}

	index, err := v1.ParseIndexManifest(bytes.NewReader(described.Manifest))
	if err != nil {
		return nil, err
	}

	for _, m := range index.Manifests {
		// BuildKit lists attestations in the index under the platform unknown/unknown.
		if m.Platform != nil && m.Platform.OS != "unknown" {
			all = append(all, m.Platform.OS+"/"+m.Platform.Architecture)
		}
	}

	return all, nil
}
