package controlplane

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/profile"
)

// podScheduler is kube-scheduler with its default profile.
type podScheduler struct {
	*scheduler.Scheduler
	// informers are not the shared ones, because the scheduler must not see finished pods.
	informers informers.SharedInformerFactory
	events    events.EventBroadcaster
}

func newScheduler(ctx context.Context, loopback *rest.Config) (*podScheduler, error) {
	config := rest.CopyConfig(loopback)
	config.UserAgent = "kube-scheduler"
	client := kubernetes.NewForConfigOrDie(config)
	s := &podScheduler{
		informers: scheduler.NewInformerFactory(client, 0, nil),
		events:    events.NewBroadcaster(&events.EventSinkImpl{Interface: client.EventsV1()}),
	}

	var err error
	s.Scheduler, err = scheduler.New(
		ctx,
		client,
		s.informers,
		nil,
		profile.NewRecorderFactory(s.events),
		scheduler.WithKubeConfig(config),
		scheduler.WithPodInitialBackoffSeconds(0),
		scheduler.WithPodMaxBackoffSeconds(0),
	)
	return s, err
}

func (s *podScheduler) run(ctx context.Context) error {
	if err := s.events.StartRecordingToSinkWithContext(ctx); err != nil {
		return err
	}

	s.informers.Start(ctx.Done())
	if err := s.informers.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		return err
	}
	if err := s.WaitForHandlersSync(ctx); err != nil {
		return err
	}

	go s.Run(ctx)
	return nil
}

// busy reports whether a pod waits on one of the scheduler's timers, so that its condition may still change.
// A pod that waits for a volume which nobody provisions does not count.
func (s *podScheduler) busy() bool {
	if len(s.SchedulingQueue.PodsInActiveQ())+len(s.SchedulingQueue.PodsInBackoffQ()) > 0 {
		return true
	}

	pods := s.informers.Core().V1().Pods().Lister()
	claims := s.informers.Core().V1().PersistentVolumeClaims().Lister()

	// The scheduler's cache also holds the pods that it has chosen a node for and has not bound yet.
	for _, node := range s.Cache.Dump().Nodes {
		for _, info := range node.Pods {
			pod, err := pods.Pods(info.GetPod().Namespace).Get(info.GetPod().Name)
			if err != nil || pod.Spec.NodeName != "" {
				continue
			}

			if !hasUnboundClaim(pod, claims) {
				return true
			}
		}
	}

	return false
}

func hasUnboundClaim(pod *corev1.Pod, claims corelisters.PersistentVolumeClaimLister) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		name := pod.Name + "-" + volume.Name // the name of an ephemeral volume's claim
		if volume.PersistentVolumeClaim != nil {
			name = volume.PersistentVolumeClaim.ClaimName
		}

		claim, err := claims.PersistentVolumeClaims(pod.Namespace).Get(name)
		return err == nil && claim.Status.Phase != corev1.ClaimBound
	})
}
