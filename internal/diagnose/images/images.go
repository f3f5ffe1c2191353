// Package images asks registries whether they have the images that a delivery names.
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

// Check has a finding for each image that is missing, lacks a platform, or could not be asked for.
func Check(ctx context.Context, access oci.Access, records []*delivery.Record) (found []finding.Finding) {
	uses := usesIn(records)
	answers := map[string]func() ([]string, error){}
	var asking errgroup.Group
	asking.SetLimit(8)
	for _, u := range uses {
		if answers[u.image] == nil {
			answer := sync.OnceValues(func() ([]string, error) { return platformsOf(ctx, access, u.image) })
			answers[u.image] = answer
			asking.Go(func() error { _, err := answer(); return err })
		}
	}

	_ = asking.Wait() // each answer has its own error
	for _, u := range uses {
		offered, err := answers[u.image]()
		lacking := slices.DeleteFunc(
			slices.Clone(u.platforms),
			func(platform string) bool { return slices.Contains(offered, platform) },
		)
		refusal, _ := errors.AsType[*transport.Error](err)
		var f finding.Finding
		switch {
		case errors.Is(err, &name.ErrBadName{}) || (refusal != nil && refusal.StatusCode == http.StatusNotFound):
			f = finding.MissingImage.At(
				u.record,
				u.owner,
				fmt.Sprintf("%s names the image %s, which does not exist.", u.owner, u.image),
			)
		case err != nil:
			f = finding.UncheckedImage.At(
				u.record,
				u.owner,
				fmt.Sprintf("The image %s of %s could not be checked: %v.", u.image, u.owner, err),
			)
		case len(lacking) > 0:
			f = finding.MissingImage.At(
				u.record,
				u.owner,
				fmt.Sprintf(
					"%s may run on %s, and its image %s is only for %v.",
					u.owner,
					lacking[0],
					u.image,
					offered,
				),
			)
		default:
			continue
		}

		f.Cause = u.image
		f.Path = u.path
		f.Field = u.path.String()
		found = append(found, f)
	}

	return found
}

func usesIn(records []*delivery.Record) (uses []use) {
	for _, record := range records {
		for _, item := range record.Items {
			template := workload.TemplateOf(item.Object)
			if template == nil || record.After == nil {
				continue
			}

			var platforms []string
			wanted := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: template.Spec})
			for _, o := range record.After.List("", "Node") {
				node := object.As[corev1.Node](o)
				open := node.Name == template.Spec.NodeName ||
					(template.Spec.NodeName == "" && template.Tolerates(node, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute))
				if fits, _ := wanted.Match(node); fits && open {
					platforms = append(
						platforms,
						o.GetLabels()[corev1.LabelOSStable]+"/"+o.GetLabels()[corev1.LabelArchStable],
					)
				}
			}

			for i, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
				for j, c := range containers {
					if c.ImagePullPolicy != corev1.PullNever {
						path := template.Path.Field("spec", []string{"initContainers", "containers"}[i]).
							Item(j, c.Name).
							Field("image")
						uses = append(uses, use{record, template.Owner, path, c.Image, platforms})
					}
				}
			}
		}
	}

	return uses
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
		var config *v1.ConfigFile
		single, err := described.Image()
		if err == nil {
			config, err = single.ConfigFile()
		}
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
		if m.Platform != nil && m.Platform.OS != "unknown" {
			all = append(all, m.Platform.OS+"/"+m.Platform.Architecture)
		}
	}

	return all, nil
}
