package read

import (
	"bytes"
	"context"
	"maps"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// sampleInterval is half of that in which a kubelet renews its figures.
const sampleInterval = 5 * time.Second

// Pressure samples how hard struggling containers press against their limits. The figures of a container go when it is
// killed, so they must be taken while it runs.
type Pressure struct {
	client  kubernetes.Interface
	sampled time.Time
	highest map[snapshot.Container]snapshot.Pressure
}

// NewPressure reads nothing yet.
func NewPressure(client kubernetes.Interface) *Pressure {
	return &Pressure{client: client, highest: map[snapshot.Container]snapshot.Pressure{}}
}

// Sample returns the highest pressure so far of each container that has failed a probe. If a node's figures cannot be
// read, its containers have none. It must not be called concurrently.
func (p *Pressure) Sample(ctx context.Context, s *snapshot.Snapshot) map[snapshot.Container]snapshot.Pressure {
	if time.Since(p.sampled) < sampleInterval {
		return maps.Clone(p.highest)
	}
	p.sampled = time.Now()

	byNode := map[string]usage{}
	for _, pod := range s.OwnPods() {
		for _, c := range workload.OfPod(pod).Containers() {
			id := snapshot.Container{Pod: pod.UID, Name: c.Name}
			if len(c.Resources.Limits) == 0 || len(s.Events(id, "Unhealthy")) == 0 {
				continue
			}

			node := pod.Spec.NodeName
			if _, read := byNode[node]; !read {
				byNode[node] = p.usageOn(ctx, node)
			}

			now := byNode[node].pressureOf(pod, c.Container)
			p.highest[id] = snapshot.Pressure{
				Throttled: max(now.Throttled, p.highest[id].Throttled),
				Memory:    max(now.Memory, p.highest[id].Memory),
			}
		}
	}
	return maps.Clone(p.highest)
}

// usage holds a kubelet's metrics of its containers, by their names.
type usage map[string]*dto.MetricFamily

func (p *Pressure) usageOn(ctx context.Context, node string) usage {
	ctx, cancel := context.WithTimeout(ctx, sampleInterval)
	defer cancel()

	request := p.client.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy")
	text, err := request.Suffix("metrics", "cadvisor").DoRaw(ctx)
	if err != nil {
		return nil
	}
	return parseUsage(text)
}

func parseUsage(text []byte) usage {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, _ := parser.TextToMetricFamilies(bytes.NewReader(text)) // it returns all that parse
	return families
}

func (u usage) pressureOf(pod *corev1.Pod, c *corev1.Container) (pressure snapshot.Pressure) {
	// Any program is throttled in its first moments.
	const leastPeriods = 30

	if periods := u.value("container_cpu_cfs_periods_total", pod, c); periods >= leastPeriods {
		pressure.Throttled = u.value("container_cpu_cfs_throttled_periods_total", pod, c) / periods
	}
	if limit := c.Resources.Limits.Memory().Value(); limit > 0 {
		pressure.Memory = u.value("container_memory_working_set_bytes", pod, c) / float64(limit)
	}
	return pressure
}

// value is the highest among the container's runs, of which a kubelet may still list several.
func (u usage) value(name string, pod *corev1.Pod, c *corev1.Container) (highest float64) {
	for _, metric := range u[name].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}

		if labels["namespace"] == pod.Namespace && labels["pod"] == pod.Name && labels["container"] == c.Name {
			highest = max(highest, metric.GetCounter().GetValue(), metric.GetGauge().GetValue())
		}
	}
	return highest
}
