package render

import (
	"context"
	"net/http"

	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/sirupsen/logrus"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// Role is the role of a child that only renders.
const Role = "renderer"

// Job asks for the render of one of an Application's sources.
type Job struct {
	Request *apiclient.ManifestRequest
	Sources []argo.Local
	// Own is the index in Sources of the source to render.
	Own int
}

// RenderCall is the call that a renderer child answers. A source that does not render is a result, not an error.
const RenderCall child.Call[Job, argo.Render] = "render"

// Run is the main function of a renderer child.
func Run(context.Context) error {
	self, err := child.Attach(&child.None{})
	if err != nil {
		return err
	}
	if err := ProvideTools(); err != nil {
		return err
	}

	logrus.SetLevel(logrus.WarnLevel)

	renderer := &Renderer{}
	calls := http.NewServeMux()
	RenderCall.Serve(calls, func(ctx context.Context, job Job) (render argo.Render, _ error) {
		response, err := renderer.Manifests(ctx, job.Request, job.Sources[job.Own], job.Sources)
		render.Manifests = response.GetManifests()
		if err != nil {
			render.Error = err.Error()
		}
		return render, nil
	})

	return self.Answer(calls)
}
