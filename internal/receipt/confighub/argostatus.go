package confighub

import (
	"cmp"
	"time"

	"github.com/rehearse/rehearse/internal/model/delivery"
)

// argoStatus is what Argo CD said of an Application. Artifact is rehearse's addition.
type argoStatus struct {
	Result         string               `json:"result"`
	Sync           argoSync             `json:"sync"`
	Health         argoHealth           `json:"health"`
	Summary        argoSummary          `json:"summary"`
	OperationState *argoOperation       `json:"operationState,omitempty"`
	History        []argoHistory        `json:"history"`
	Conditions     []delivery.Condition `json:"conditions"`
	Resources      []argoResource       `json:"resources"`
	Artifact       artifactRef          `json:"artifact"`
}

type argoSync struct {
	Status     string        `json:"status"`
	Revision   string        `json:"revision"`
	ComparedTo *argoCompared `json:"comparedTo,omitempty"`
}

type argoCompared struct {
	Source      argoSource      `json:"source"`
	Destination argoDestination `json:"destination"`
}

type argoSource struct {
	RepoURL        string `json:"repoURL"`
	Path           string `json:"path"`
	TargetRevision string `json:"targetRevision"`
}

type argoDestination struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
}

type argoHealth struct {
	Status string `json:"status"`
}

type argoSummary struct {
	ExternalURLs []string `json:"externalURLs,omitempty"`
	Images       []string `json:"images,omitempty"`
}

type argoOperation struct {
	Phase        string         `json:"phase"`
	Message      string         `json:"message"`
	StartedAt    time.Time      `json:"startedAt,omitzero"`
	FinishedAt   time.Time      `json:"finishedAt,omitzero"`
	Count        int            `json:"syncResultResourceCount"`
	StatusCounts map[string]int `json:"syncResultStatusCounts,omitempty"`
}

type argoHistory struct {
	ID              int64     `json:"id"`
	Revision        string    `json:"revision"`
	DeployStartedAt time.Time `json:"deployStartedAt,omitzero"`
	DeployedAt      time.Time `json:"deployedAt,omitzero"`
}

type argoResource struct {
	Group         string `json:"group"`
	Kind          string `json:"kind"`
	Namespace     string `json:"namespace"`
	Name          string `json:"name"`
	Status        string `json:"status"`
	Health        string `json:"health"`
	HealthMessage string `json:"healthMessage"`
	Hook          bool   `json:"hook"`
}

type artifactRef struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// argoStatus is nil if the artifact of that kind cannot be read.
func (e *evidence) argoStatus(kind string) *argoStatus {
	var state delivery.Reconciler
	artifact, isRead := e.read(kind, &state)
	if !isRead {
		return nil
	}

	status := &argoStatus{
		Result:         "recorded",
		Sync:           argoSync{Status: state.Sync, Revision: state.Revision},
		Health:         argoHealth{state.Health},
		Summary:        argoSummary{ExternalURLs: state.ExternalURLs, Images: state.Images},
		OperationState: operationOf(state),
		History:        []argoHistory{},
		Conditions:     append([]delivery.Condition{}, state.Conditions...),
		Resources:      []argoResource{},
		Artifact:       artifactRef{Path: artifact.Path, SHA256: artifact.SHA256},
	}

	if origin := state.Origin; origin != nil {
		status.Sync.ComparedTo = &argoCompared{
			Source:      argoSource{RepoURL: origin.RepoURL, Path: origin.Path, TargetRevision: origin.TargetRevision},
			Destination: argoDestination{Server: origin.Server, Namespace: origin.Namespace},
		}
	}

	for _, past := range state.History {
		status.History = append(status.History, argoHistory{
			ID:              past.ID,
			Revision:        past.Revision,
			DeployStartedAt: past.StartedAt,
			DeployedAt:      past.FinishedAt,
		})
	}

	for _, r := range state.Resources {
		status.Resources = append(status.Resources, argoResource{
			Group:         r.Key().Group,
			Kind:          r.Kind,
			Namespace:     r.Namespace,
			Name:          r.Name,
			Status:        r.Sync,
			Health:        r.Health,
			HealthMessage: r.Message,
			Hook:          r.Hook,
		})
	}
	return status
}

// operationOf is nil if there was no sync.
func operationOf(state delivery.Reconciler) *argoOperation {
	if state.Operation == "" {
		return nil
	}

	last := cmp.Or(state.LastSync, &delivery.Sync{})
	operation := &argoOperation{
		Phase:        state.Operation,
		Message:      state.Message,
		StartedAt:    last.StartedAt,
		FinishedAt:   last.FinishedAt,
		StatusCounts: last.Results,
	}
	for _, count := range last.Results {
		operation.Count += count
	}
	return operation
}
