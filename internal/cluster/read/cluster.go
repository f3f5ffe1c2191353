// Package read reads a cluster that the user names: into a snapshot, or into facts. Here nothing is written,
// and a kind that may not be read is unknown, never absent.
package read

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Context names a cluster in a kubeconfig. Without a file, that is where kubectl would look.
type Context struct{ Kubeconfig, Name string }

// Cluster is a live cluster.
type Cluster struct {
	Context
	Config *rest.Config
	Kinds  snapshot.Kinds
	client dynamic.Interface
}

// Connect reads the kubeconfig, and asks the cluster what it serves.
func (c Context) Connect(ctx context.Context) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Kubeconfig
	rules.MigrationRules = nil
	rules.WarnIfAllMissing = false
	file, err := userfile.Interruptible(ctx, rules.Load) // it may be a pipe
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w. Check --kubeconfig or KUBECONFIG", err)
	}
	if len(file.Contexts) == 0 {
		return nil, fmt.Errorf(
			"there is no context in %s. Name a kubeconfig with --kubeconfig or KUBECONFIG",
			strings.Join(rules.GetLoadingPrecedence(), ", "),
		)
	}
	if file.Contexts[c.Name] == nil {
		return nil, fmt.Errorf(
			"the kubeconfig has no context %q. %s",
			c.Name,
			userfile.Suggest(c.Name, slices.Sorted(maps.Keys(file.Contexts))),
		)
	}

	// Without a way back to the file, no refreshed token is written into it.
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, c.Name, &clientcmd.ConfigOverrides{}, nil).
		ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the context %s: %w", c.Name, err)
	}

	config.QPS = 50
	config.Burst = 300
	config.Timeout = time.Minute
	config.WarningHandler = rest.NoWarnings{}
	config.UserAgent = "rehearse"
	cluster := &Cluster{Context: c, Config: config}
	cluster.client, err = dynamic.NewForConfig(config)
	if err == nil {
		err = cluster.Discover(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf(
			"cannot reach the context %s: %w. Check that the cluster runs, and that you are logged in",
			c.Name,
			err,
		)
	}

	return cluster, nil
}

// Version is the one that the cluster reports.
func (c Context) Version(ctx context.Context) (string, error) {
	cluster, err := c.Connect(ctx)
	if err != nil {
		return "", err
	}
	version, err := userfile.Interruptible(
		ctx,
		discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerVersion,
	)
	if err != nil {
		return "", fmt.Errorf("reading the context %s: %w", c.Name, err)
	}
	return version.GitVersion, nil
}

// Discover asks anew what the cluster serves.
func (c *Cluster) Discover(ctx context.Context) error {
	kinds, err := userfile.Interruptible(ctx, func() (snapshot.Kinds, error) {
		return Served(discovery.NewDiscoveryClientForConfigOrDie(c.Config))
	})
	if err != nil {
		return err
	}

	for kind, info := range kinds {
		// The CRDs themselves are large, and not everyone may read them.
		info.Custom = !scheme.Scheme.IsGroupRegistered(kind.Group) && kind.Group != "apiextensions.k8s.io" &&
			kind.Group != "apiregistration.k8s.io"
		kinds[kind] = info
	}

	c.Kinds = kinds
	return nil
}

// List reads every object of a kind in a namespace, or in all. A kind that is not served has none.
func (c *Cluster) List(
	ctx context.Context,
	kind schema.GroupKind,
	namespace string,
) (objects []*object.Object, err error) {
	info, served := c.Kinds[kind]
	if !served {
		return nil, nil
	}
	if !info.Namespaced {
		namespace = ""
	}

	resource := c.client.Resource(kind.WithVersion(info.Versions[0]).GroupVersion().WithResource(info.Resource)).
		Namespace(namespace)
	err = pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return resource.List(ctx, options)
	}).EachListItemWithAlloc(ctx, Relevant(kind), func(item runtime.Object) error {
		objects = append(objects, item.(*object.Object))
		return nil
	})
	return objects, err
}

// Scope is what a snapshot holds.
type Scope struct {
	Kinds []schema.GroupKind
	// Namespaces are read one by one if Only is set, or if not all may be read at once.
	Namespaces []string
	Only       bool
	Checks     argo.HealthChecks
	// Gone are objects that count as they were last, unless the cluster has others in their place.
	Gone []*object.Object
}

func (c *Cluster) readError(err error) error {
	return fmt.Errorf("reading the context %s: %w. Check the cluster and your login", c.Name, err)
}

// Snapshot reads a scope. A kind that cannot be read in all of it is unread.
func (c *Cluster) Snapshot(ctx context.Context, scope Scope) (*snapshot.Snapshot, error) {
	kinds := slices.Compact(
		slices.SortedFunc(
			slices.Values(scope.Kinds),
			func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) },
		),
	)
	namespaces := slices.DeleteFunc(
		slices.Compact(slices.Sorted(slices.Values(scope.Namespaces))),
		func(name string) bool { return name == "" },
	)
	lists := make([][]*object.Object, len(kinds))
	failed := make([]error, len(kinds))
	var reads errgroup.Group
	reads.SetLimit(8)
	for i, kind := range kinds {
		reads.Go(func() error {
			if namespaced := c.Kinds[kind].Namespaced; !scope.Only || !namespaced {
				lists[i], failed[i] = c.List(ctx, kind, "")
				if !apierrors.IsForbidden(failed[i]) || !namespaced {
					return nil
				}
			}

			var refusals []error
			for _, namespace := range namespaces {
				objects, err := c.List(ctx, kind, namespace)
				if err != nil && !isOfKindAlone(c.Kinds[kind], err) {
					failed[i] = err
					return nil
				}
				lists[i] = append(lists[i], objects...)
				refusals = append(refusals, err)
			}

			if len(namespaces) > 0 {
				failed[i] = cmp.Or(refusals...)
			}
			return nil
		})
	}

	_ = reads.Wait() // each has its own error
	s := snapshot.New(c.Kinds, slices.Concat(scope.Gone, slices.Concat(lists...)))
	s.Unread = map[schema.GroupKind]bool{}
	for i, kind := range kinds {
		if failed[i] != nil && !isOfKindAlone(c.Kinds[kind], failed[i]) {
			return nil, c.readError(failed[i])
		}
		s.Unread[kind] = failed[i] != nil
	}

	ReadHealth(s, scope.Checks)
	for _, w := range s.Workloads() {
		if failure := object.ConditionOf(w, "ReplicaFailure"); failure.True() {
			s.PodRefusals[object.KeyOf(w)] = refusal.FromText(failure.Message)
		}
	}

	return s, nil
}

// isOfKindAlone reports whether a kind cannot be read although the cluster works: the identity may not, or the
// aggregated API or the conversion webhook behind a custom kind is down.
func isOfKindAlone(kind snapshot.Kind, err error) bool {
	cannotConvert := apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), "storage is (re)initializing")
	return refusal.IsDeniedRead(err) || (kind.Custom && (cannotConvert || apierrors.IsServiceUnavailable(err)))
}

// ReadHealth notes what operators say against the custom resources of a snapshot.
func ReadHealth(s *snapshot.Snapshot, checks argo.HealthChecks) {
	s.Reports = map[object.Key]string{}
	for _, key := range s.Keys() {
		o := s.Get(key)
		// `rehearse up` marks what no operator will report on.
		if !s.Kinds[key.GroupKind()].Custom || s.Others[key] ||
			(object.Has(o, "metadata", "annotations", assume.HealthyMark) && !object.Has(o, "status")) {
			continue
		}
		if why := argo.Unhealthy(o, checks); why != "" {
			s.AwaitsOperator[key] = true
			s.Reports[key] = why
		}
	}
}

// Basics are the kinds that a diagnosis follows from a workload.
func Basics() (kinds []schema.GroupKind) {
	for _, name := range []string{
		"Namespace", "Node", "Pod", "Event", "Service", "ServiceAccount", "Secret", "ConfigMap", "PersistentVolumeClaim", "PersistentVolume", "ReplicationController",
		"Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "CronJob.batch", "HorizontalPodAutoscaler.autoscaling",
		"StorageClass.storage.k8s.io", "CSIDriver.storage.k8s.io", "IngressClass.networking.k8s.io", "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io",
		"MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "APIService.apiregistration.k8s.io",
	} {
		kinds = append(kinds, schema.ParseGroupKind(name))
	}
	return kinds
}

// Unread names the kinds of a snapshot that could not be read.
func Unread(s *snapshot.Snapshot) (names []string) {
	for kind, unread := range s.Unread {
		if unread {
			names = append(names, kind.Kind)
		}
	}
	slices.Sort(names)
	return names
}
