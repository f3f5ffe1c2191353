package wiring

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/model/object"
)

// monitorKind says what the monitors of a kind select, and in which field they list their ports.
type monitorKind struct {
	selects, endpoints string
}

var monitorKinds = map[string]monitorKind{
	"ServiceMonitor.monitoring.coreos.com":         {"Service", "endpoints"},
	"PodMonitor.monitoring.coreos.com":             {"pod", "podMetricsEndpoints"},
	"VMServiceScrape.operator.victoriametrics.com": {"Service", "endpoints"},
	"VMPodScrape.operator.victoriametrics.com":     {"pod", "podMetricsEndpoints"},
}

// Monitor tells a scraper which Services or pods have metrics.
type Monitor struct {
	// Selects is "Service" or "pod".
	Selects  string
	Selector labels.Selector
	// Namespaces are those in which it looks.
	Namespaces []string
	Ports      []MonitoredPort
}

// MonitoredPort is the name of a port that a monitor scrapes, and where it says so.
type MonitoredPort struct {
	Name string
	Path object.Path
}

// Target is a Service or a workload that a monitor might select.
type Target struct {
	Key    object.Key
	Labels labels.Set
	// Ports are the names of its ports.
	Ports []string
}

type namespaceSelector struct {
	Any        bool     `json:"any"`
	MatchNames []string `json:"matchNames"`
}

// MonitorOf returns false for an object that is no monitor.
func (g *Graph) MonitorOf(o *object.Object) (Monitor, bool) {
	kind, isMonitor := monitorKinds[object.KeyOf(o).GroupKind().String()]
	if !isMonitor {
		return Monitor{}, false
	}

	selector, err := metav1.LabelSelectorAsSelector(
		object.Convert[metav1.LabelSelector](object.Map(o, "spec", "selector")),
	)
	m := Monitor{Selects: kind.selects, Selector: selector}

	switch where := object.Convert[namespaceSelector](object.Map(o, "spec", "namespaceSelector")); {
	case where.Any:
		for _, namespace := range g.now.List("", "Namespace") {
			m.Namespaces = append(m.Namespaces, namespace.GetName())
		}
	case len(where.MatchNames) > 0:
		m.Namespaces = where.MatchNames
	default:
		m.Namespaces = []string{o.GetNamespace()}
	}

	for i, endpoint := range object.List(o, "spec", kind.endpoints) {
		if name, _ := object.Fields("port").Get(endpoint).(string); name != "" {
			m.Ports = append(
				m.Ports,
				MonitoredPort{name, object.Fields("spec", kind.endpoints).Item(i, "").Field("port")},
			)
		}
	}
	return m, err == nil
}

// Candidates lists the Services or the workloads of some namespaces, whichever a monitor selects among.
func (g *Graph) Candidates(m Monitor, namespaces ...string) (all []Target) {
	for _, namespace := range namespaces {
		if m.Selects == "Service" {
			all = append(all, g.serviceTargets(namespace)...)
		} else {
			all = append(all, g.podTargets(namespace)...)
		}
	}
	return all
}

// Scraped lists what a monitor selects in some namespaces.
func (g *Graph) Scraped(m Monitor, namespaces ...string) []Target {
	isLeftOut := func(target Target) bool { return !m.Selector.Matches(target.Labels) }
	return slices.DeleteFunc(g.Candidates(m, namespaces...), isLeftOut)
}

func (g *Graph) serviceTargets(namespace string) (all []Target) {
	for _, service := range g.Services(namespace) {
		target := Target{Key: KeyOf(service), Labels: service.Labels}
		for _, port := range service.Spec.Ports {
			target.Ports = append(target.Ports, port.Name)
		}
		all = append(all, target)
	}
	return all
}

func (g *Graph) podTargets(namespace string) (all []Target) {
	for _, template := range g.WorkloadsAndHooks(namespace) {
		target := Target{Key: template.Owner.Key(), Labels: template.Labels}
		for _, port := range template.Ports() {
			target.Ports = append(target.Ports, port.Name)
		}
		all = append(all, target)
	}
	return all
}
