package simulate

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	registration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/rehearse/rehearse/internal/model/workload"
)

// The API groups from which autoscalers read.
const (
	ResourceMetrics = "metrics.k8s.io"
	CustomMetrics   = "custom.metrics.k8s.io"
	ExternalMetrics = "external.metrics.k8s.io"
)

// ReadyPods lists the matching pods that would take traffic.
func (s *Simulator) ReadyPods(namespace string, selector labels.Selector) []*corev1.Pod {
	pods, _ := s.informers.Core().V1().Pods().Lister().Pods(namespace).List(selector)
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || !hasCondition(pod, corev1.PodReady)
	})
}

// Reach returns why a call to a Service's port would fail, or nil. It judges by pods, because
// EndpointSlices may not hold loopback addresses.
func (s *Simulator) Reach(namespace, name string, port int32) error {
	service, err := s.informers.Core().V1().Services().Lister().Services(namespace).Get(name)
	if err != nil {
		return err
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName || len(service.Spec.Selector) == 0 {
		return nil // the Service leads out of the cluster
	}

	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
	if i < 0 {
		return fmt.Errorf("no service port %d found for service %q", port, name)
	}

	target := service.Spec.Ports[i].TargetPort
	for _, pod := range s.ReadyPods(namespace, labels.SelectorFromSet(service.Spec.Selector)) {
		if workload.OfPod(pod).PortNumber(target, service.Spec.Ports[i].Protocol) != 0 {
			return nil
		}
	}
	return fmt.Errorf("no endpoints available for service %q", name)
}

// ServesAPI reports whether an aggregated API of that group and version has a server that would answer.
func (s *Simulator) ServesAPI(group, version string) bool {
	api, err := s.apis.Apiregistration().V1().APIServices().Lister().Get(version + "." + group)
	return err == nil && api.Spec.Service != nil && s.reachAPI(api) == nil
}

// CheckMetricsAPI returns why an autoscaler gets no metrics from an API group, or nil.
func (s *Simulator) CheckMetricsAPI(group string) error {
	env := s.environment.Load()
	hasMetricsServer := env == nil || env.Metrics
	if group == ResourceMetrics && hasMetricsServer {
		return nil
	}

	servesGroup := func(api *registrationv1.APIService) bool {
		return api.Spec.Group == group && s.reachAPI(api) == nil
	}
	if slices.ContainsFunc(s.remoteAPIs(), servesGroup) {
		return nil
	}
	return fmt.Errorf("nothing serves the API %s", group)
}

func (s *Simulator) remoteAPIs() []*registrationv1.APIService {
	apis, _ := s.apis.Apiregistration().V1().APIServices().Lister().List(labels.Everything())
	return slices.DeleteFunc(apis, func(api *registrationv1.APIService) bool { return api.Spec.Service == nil })
}

func (s *Simulator) enqueueRemoteAPIs() {
	for _, api := range s.remoteAPIs() {
		s.apiServices.enqueue(api)
	}
}

func (s *Simulator) reachAPI(api *registrationv1.APIService) error {
	return s.Reach(api.Spec.Service.Namespace, api.Spec.Service.Name, *api.Spec.Service.Port)
}

// syncAPIService keeps the Available condition of an aggregated API up to date.
func (s *Simulator) syncAPIService(ctx context.Context, api *registrationv1.APIService) error {
	if api.Spec.Service == nil {
		return nil
	}

	condition := registrationv1.APIServiceCondition{
		Type:               registrationv1.Available,
		Status:             registrationv1.ConditionTrue,
		Reason:             "Passed",
		Message:            "a pod behind the Service is ready",
		LastTransitionTime: metav1.Now(),
	}
	if err := s.reachAPI(api); err != nil {
		condition.Status = registrationv1.ConditionFalse
		condition.Reason = "MissingEndpoints"
		condition.Message = err.Error()
	}

	current := registration.GetAPIServiceConditionByType(api, registrationv1.Available)
	if current != nil && current.Message == condition.Message {
		return nil
	}

	api = api.DeepCopy()
	registration.SetAPIServiceCondition(api, condition)
	_, err := s.aggregator.ApiregistrationV1().APIServices().UpdateStatus(ctx, api, metav1.UpdateOptions{})
	return err
}
