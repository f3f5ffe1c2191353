package read

import (
	"maps"
	"net/http"
	"slices"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Warning is what the API server said beside its answer to a write.
type Warning struct {
	workload.Access
	Texts []string
}

// WarningLog keeps the warnings about each object's last write. It stands at the server, because installers drop them
// or log them without the object.
type WarningLog struct {
	mu       sync.Mutex
	byObject map[workload.Access]Warning
}

// Note takes the warnings from an answer's header. name is asked only for a create, whose URL has none.
func (l *WarningLog) Note(info *request.RequestInfo, answer http.Header, name func() string) {
	warnings, _ := utilnet.ParseWarningHeaders(answer.Values("Warning")) // it returns all that parse
	if info.Subresource != "" || (info.Name == "" && len(warnings) == 0) {
		return
	}

	warning := Warning{Access: workload.Access{
		Group: info.APIGroup, Resource: info.Resource, Namespace: info.Namespace, Name: info.Name,
	}}
	if warning.Name == "" {
		warning.Name = name()
	}
	if warning.Resource == "namespaces" {
		warning.Namespace = ""
	}
	for _, header := range warnings {
		warning.Texts = append(warning.Texts, header.Text)
	}

	l.mu.Lock()
	defer l.mu.Unlock()

	if l.byObject == nil {
		l.byObject = map[workload.Access]Warning{}
	}

	delete(l.byObject, warning.Access)
	if len(warning.Texts) > 0 {
		l.byObject[warning.Access] = warning
	}
}

// All lists the warnings, in no order.
func (l *WarningLog) All() []Warning {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.byObject))
}

// AddWarnings puts warnings into a snapshot that is being made.
func AddWarnings(s *snapshot.Snapshot, warnings []Warning) {
	s.Warnings = map[object.Key][]string{}

	for _, warning := range warnings {
		for kind, info := range s.Kinds {
			if kind.Group == warning.Group && info.Resource == warning.Resource {
				key := object.Key{Group: kind.Group, Kind: kind.Kind, Namespace: warning.Namespace, Name: warning.Name}
				s.Warnings[key] = warning.Texts
			}
		}
	}
}
