package argocd

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/argoproj/argo-cd/v3/controller"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	applications "github.com/argoproj/argo-cd/v3/pkg/client/clientset/versioned/typed/application/v1alpha1"
	argoutil "github.com/argoproj/argo-cd/v3/util/argo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/gitops/argo"
)

// comparison is the outcome of a refresh, and what it was made from.
type comparison struct {
	state   argo.State
	renders []sourceRender
	// hasPureCRDs is true if it holds the diff of a live CRD, in which admission had no say.
	hasPureCRDs bool
}

// refresh has Argo CD compare an Application with its cluster, and returns the result. It spares Argo CD the whole
// comparison if nothing that it would read has changed, and else perhaps the diffs of CRDs.
func (s *server) refresh(ctx context.Context, request argo.Refresh) (argo.State, error) {
	app, err := s.application(ctx, request.Name)
	if err != nil {
		return argo.State{}, err
	}

	last := s.takeComparison(app)
	isCurrent := last != nil && request.SameCluster && app.Operation == nil &&
		app.ResourceVersion == last.state.App.ResourceVersion
	keepsCRDs := last != nil && last.hasPureCRDs && request.PureCRDs

	if isCurrent || (keepsCRDs && request.Hard) {
		alike, err := s.repo.renderAgain(ctx, last.renders, request.Hard)
		if alike && isCurrent {
			s.compared.Store(request.Name, last)
			return last.state, nil
		}

		// The cache now holds the new renders. A failure is for the controller to meet.
		request.Hard = request.Hard && err != nil
		keepsCRDs = keepsCRDs && alike
	}

	var made *comparison
	if keepsCRDs {
		made, err = s.compareKeepingCRDs(ctx, last)
	}
	if made == nil && err == nil {
		made, err = s.compareAll(ctx, request)
	}
	if err != nil {
		return argo.State{}, err
	}

	isLiveCRD := func(r argo.Resource) bool { return r.Key.IsCRD() && r.ResourceVersion != "" }
	made.hasPureCRDs = request.PureCRDs && slices.ContainsFunc(made.state.Resources, isLiveCRD)
	s.compared.Store(request.Name, made)
	return made.state, nil
}

// takeComparison forgets an Application's last comparison, and returns it if anything of it may still hold.
func (s *server) takeComparison(app *v1alpha1.Application) *comparison {
	stored, known := s.compared.LoadAndDelete(app.Name)
	if !known {
		return nil
	}

	last := stored.(*comparison)
	before := last.state.App

	// An error may have come of a cache that was still filling.
	hasFailed := len(last.renders) == 0 || slices.ContainsFunc(before.Status.Conditions, isComparisonFault)

	const options = argo.CompareOptionsAnnotation
	isSame := app.UID == before.UID && reflect.DeepEqual(app.Spec, before.Spec) &&
		app.Annotations[options] == before.Annotations[options]

	if hasFailed || !isSame {
		return nil
	}
	return last
}

func isComparisonFault(condition v1alpha1.ApplicationCondition) bool {
	return condition.IsError() && condition.Type != v1alpha1.ApplicationConditionSyncError
}

// compareAll is the refresh that a person asks for. It takes no diff from Argo CD's cache.
func (s *server) compareAll(ctx context.Context, request argo.Refresh) (*comparison, error) {
	how := v1alpha1.RefreshTypeNormal
	if request.Hard {
		how = v1alpha1.RefreshTypeHard
	}

	// This gives the request a timestamp. Without one, a pass that has started from an older copy of the Application
	// may remove the request, and a hard refresh would be lost.
	err := s.passes.supersede(request.Name, refreshPass, func() error {
		_, err := argoutil.RefreshApp(throughController{controller: s.controller}, request.Name, how, nil)
		return err
	})

	// A pass may yet have started without the annotation. The first pass that sees it removes it.
	for err == nil {
		var made *comparison
		if made, err = s.runRefreshPass(ctx, request.Name); err != nil {
			break
		}

		if _, pending := made.state.App.IsRefreshRequested(); !pending {
			return made, nil
		}
	}
	return nil, err
}

// due stands in an Application's status until a pass that has seen it puts the controller's namespace back.
const due = "(due)"

// compareKeepingCRDs is the refresh that comes due every few minutes. With server-side diffs, Argo CD then takes from
// its cache the diff of each object that has not changed. It is left only those of CRDs, which cost by far the most.
// The result is nil if the refresh cannot stand for one without the cache.
func (s *server) compareKeepingCRDs(ctx context.Context, last *comparison) (*comparison, error) {
	name := last.state.App.Name

	var diffs []*v1alpha1.ResourceDiff
	if err := ignoreCacheMiss(s.state.GetAppManagedResources(name, &diffs)); err != nil {
		return nil, err
	}

	isOther := func(diff *v1alpha1.ResourceDiff) bool { return !keyOf(diff).IsCRD() }
	if err := s.state.SetAppManagedResources(name, slices.DeleteFunc(diffs, isOther)); err != nil {
		return nil, err
	}

	err := s.passes.supersede(name, refreshPass, func() error {
		patch := fmt.Appendf(nil, `{"status": {"reconciledAt": null, "controllerNamespace": %q}}`, due)
		patcher := throughController{controller: s.controller}
		_, err := patcher.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}

	made, err := s.runRefreshPass(ctx, name)
	if err != nil || made.state.App.Status.ControllerNamespace == due {
		return nil, err
	}

	// Argo CD's cache does not notice that a new API has changed a render.
	if !slices.EqualFunc(made.renders, last.renders, sourceRender.isLike) {
		return nil, nil
	}
	return made, nil
}

// runRefreshPass lets a pass run that has been triggered.
func (s *server) runRefreshPass(ctx context.Context, name string) (*comparison, error) {
	s.repo.takeAsked(name)

	alreadyTriggered := func() error { return nil }
	if err := s.passes.runOne(ctx, name, refreshPass, alreadyTriggered); err != nil {
		return nil, err
	}

	app, err := s.application(ctx, name)
	if err != nil {
		return nil, err
	}

	resources, err := s.resources(name)
	return &comparison{state: argo.State{App: app, Resources: resources}, renders: s.repo.takeAsked(name)}, err
}

// throughController patches an Application so that the controller's next pass is sure to see that.
type throughController struct {
	applications.ApplicationInterface
	controller *controller.ApplicationController
}

func (t throughController) Patch(
	ctx context.Context, name string, how types.PatchType, patch []byte, options metav1.PatchOptions, _ ...string,
) (*v1alpha1.Application, error) {
	return t.controller.PatchAppWithWriteBack(ctx, name, argo.Namespace, how, patch, options)
}
