package controlplane

import (
	"context"
	"net/http"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/controller/podautoscaler"
	"k8s.io/kubernetes/pkg/controller/podautoscaler/metrics"

	"github.com/rehearse/rehearse/internal/embedded/simulate"
)

const autoscalerPeriod = 150 * time.Millisecond

// startAutoscaler runs the real autoscaler on simulated metrics. They bypass the metrics APIService,
// which leaves its name free for a chart.
func (c *controllers) startAutoscaler(ctx context.Context, source simulatedMetrics, tracker *activityTracker) {
	client := c.context.ClientBuilder.ClientOrDie("")
	informers := c.context.InformerFactory
	config := c.context.ComponentConfig.HPAController

	scales := c.scaleClient(func(next http.RoundTripper) http.RoundTripper {
		return &throttledTransport{
			next:        next,
			tracker:     tracker,
			autoscalers: informers.Autoscaling().V2().HorizontalPodAutoscalers().Informer().GetStore(),
		}
	})

	autoscaler := podautoscaler.NewHorizontalController(
		ctx,
		client.CoreV1(),
		scales,
		client.AutoscalingV2(),
		c.context.RESTMapper,
		source,
		informers.Autoscaling().V2().HorizontalPodAutoscalers(),
		informers.Core().V1().Pods(),
		autoscalerPeriod,
		config.HorizontalPodAutoscalerDownscaleStabilizationWindow.Duration,
		config.HorizontalPodAutoscalerTolerance,
		0, // CPU initialization period
		0, // initial readiness delay
	)

	informers.Start(ctx.Done())
	go autoscaler.Run(ctx, 2)
}

// throttledTransport slows the autoscaler down once it has read each target twice and nothing was written. With
// many targets the autoscaler would otherwise never let the control plane go quiet.
type throttledTransport struct {
	next        http.RoundTripper
	tracker     *activityTracker
	autoscalers cache.Store

	mu sync.Mutex
	// reads counts the requests since the tracker's progress last changed.
	reads int
	// progress is the tracker's progress at the latest request.
	progress int64
}

func (t *throttledTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	progress, _ := t.tracker.progress()

	t.mu.Lock()
	if progress != t.progress {
		t.progress = progress
		t.reads = 0
	}

	t.reads++
	isIdle := request.Method == http.MethodGet && t.reads > 2*len(t.autoscalers.ListKeys())
	t.mu.Unlock()

	if isIdle {
		t.tracker.awaitProgress(request.Context(), progress, autoscalerPeriod)
	}
	return t.next.RoundTrip(request)
}

// simulatedMetrics reports every running pod as idle, so that an autoscaler moves only to its minimum.
type simulatedMetrics struct{ simulator *simulate.Simulator }

func (m simulatedMetrics) GetResourceMetric(
	_ context.Context,
	_ corev1.ResourceName,
	namespace string,
	selector labels.Selector,
	_ string,
) (metrics.PodMetricsInfo, time.Time, error) {
	return m.idle(simulate.ResourceMetrics, namespace, selector)
}

func (m simulatedMetrics) GetRawMetric(
	_, namespace string,
	selector, _ labels.Selector,
) (metrics.PodMetricsInfo, time.Time, error) {
	return m.idle(simulate.CustomMetrics, namespace, selector)
}

func (m simulatedMetrics) GetObjectMetric(
	string,
	string,
	*autoscalingv2.CrossVersionObjectReference,
	labels.Selector,
) (int64, time.Time, error) {
	return 0, time.Now(), m.simulator.CheckMetricsAPI(simulate.CustomMetrics)
}

func (m simulatedMetrics) GetExternalMetric(string, string, labels.Selector) ([]int64, time.Time, error) {
	return []int64{0}, time.Now(), m.simulator.CheckMetricsAPI(simulate.ExternalMetrics)
}

func (m simulatedMetrics) idle(
	group, namespace string,
	selector labels.Selector,
) (metrics.PodMetricsInfo, time.Time, error) {
	now := time.Now()
	usage := metrics.PodMetricsInfo{}
	for _, pod := range m.simulator.ReadyPods(namespace, selector) {
		usage[pod.Name] = metrics.PodMetric{Timestamp: now}
	}
	return usage, now, m.simulator.CheckMetricsAPI(group)
}
