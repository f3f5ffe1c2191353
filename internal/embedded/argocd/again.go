package argocd

import (
	"context"
	"slices"

	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"google.golang.org/grpc"
)

// sourceRender is what the controller has asked the repo-server for one source, and the answer, which is nil after an
// error.
type sourceRender struct {
	request  *apiclient.ManifestRequest
	response *apiclient.ManifestResponse
}

func (r sourceRender) isLike(other sourceRender) bool {
	a, b := r.response, other.response
	return a != nil && b != nil && a.Revision == b.Revision && slices.Equal(a.Manifests, b.Manifests)
}

// GenerateManifest renders for the controller, and notes what that has asked.
func (r *repoServer) GenerateManifest(
	ctx context.Context, request *apiclient.ManifestRequest, options ...grpc.CallOption,
) (*apiclient.ManifestResponse, error) {
	response, err := r.generate(ctx, request, options...)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked[request.AppName] = append(r.asked[request.AppName], sourceRender{request, response})
	return response, err
}

// takeAsked returns and forgets what was asked for an Application.
func (r *repoServer) takeAsked(app string) []sourceRender {
	r.mu.Lock()
	defer r.mu.Unlock()

	asked := r.asked[app]
	delete(r.asked, app)
	return asked
}

// renderAgain asks for each source again, and reports whether every answer is as before. If hard is true each is
// rendered anew, and that render replaces the cached one.
func (r *repoServer) renderAgain(ctx context.Context, earlier []sourceRender, hard bool) (alike bool, _ error) {
	alike = true
	for _, before := range earlier {
		request := *before.request
		request.NoCache = hard
		request.NoRevisionCache = true

		now, err := r.generate(ctx, &request)
		if err != nil {
			return false, err
		}

		alike = alike && before.isLike(sourceRender{response: now})
	}
	return alike, nil
}
