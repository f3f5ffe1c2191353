package controlplane

import (
	"context"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubernetes/pkg/controller/podautoscaler"
	"k8s.io/kubernetes/pkg/controller/podautoscaler/metrics"

	"github.com/rehearse/rehearse/internal/simulate"
)

const autoscalerPeriod = 150 * time.Millisecond

// startAutoscaler runs the real autoscaler on simulated metrics. They bypass the metrics APIService,
// which leaves its name free for a chart.
func (c *controllers) startAutoscaler(ctx context.Context, source simulatedMetrics) {
	client, informers, config := c.context.ClientBuilder.ClientOrDie(""), c.context.InformerFactory, c.context.ComponentConfig.HPAController
	autoscaler := podautoscaler.NewHorizontalController(ctx, client.CoreV1(), c.scaleClient(), client.AutoscalingV2(), c.context.RESTMapper, source,
		informers.Autoscaling().V2().HorizontalPodAutoscalers(), informers.Core().V1().Pods(), autoscalerPeriod,
		config.HorizontalPodAutoscalerDownscaleStabilizationWindow.Duration, config.HorizontalPodAutoscalerTolerance, 0, 0)
	informers.Start(ctx.Done())
	go autoscaler.Run(ctx, 2)
}

// simulatedMetrics reports every running pod as idle, so that an autoscaler moves only to its minimum.
type simulatedMetrics struct{ world *simulate.World }

func (m simulatedMetrics) GetResourceMetric(_ context.Context, _ corev1.ResourceName, namespace string, selector labels.Selector, _ string) (metrics.PodMetricsInfo, time.Time, error) {
	return m.idle(simulate.ResourceMetrics, namespace, selector)
}

func (m simulatedMetrics) GetRawMetric(_, namespace string, selector, _ labels.Selector) (metrics.PodMetricsInfo, time.Time, error) {
	return m.idle(simulate.CustomMetrics, namespace, selector)
}

func (m simulatedMetrics) GetObjectMetric(string, string, *autoscalingv2.CrossVersionObjectReference, labels.Selector) (int64, time.Time, error) {
	return 0, time.Now(), m.world.Measures(simulate.CustomMetrics)
}

func (m simulatedMetrics) GetExternalMetric(string, string, labels.Selector) ([]int64, time.Time, error) {
	return []int64{0}, time.Now(), m.world.Measures(simulate.ExternalMetrics)
}

func (m simulatedMetrics) idle(group, namespace string, selector labels.Selector) (metrics.PodMetricsInfo, time.Time, error) {
	now, usage := time.Now(), metrics.PodMetricsInfo{}
	for _, pod := range m.world.ReadyPods(namespace, selector) {
		usage[pod.Name] = metrics.PodMetric{Timestamp: now}
	}
	return usage, now, m.world.Measures(group)
}
