package controlplane

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	openapi "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	models "k8s.io/kube-openapi/pkg/util/proto"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// The test binary is its own child, as rehearse is.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == child.Marker {
		fmt.Fprintln(os.Stderr, RunCluster(context.Background()))
		os.Exit(2)
	}
	os.Exit(m.Run())
}

const widgets = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
"metadata": {"name": "widgets.example.com"},
"spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
"versions": [{"name": "v1", "served": true, "storage": true,
"schema": {"openAPIV3Schema": {"type": "object", "properties": {
"spec": {"type": "object", "description": "prose", "properties": {
  "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
  "size": {"x-kubernetes-int-or-string": true},
  "ports": {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port"],
    "items": {"type": "object", "properties": {"port": {"type": "integer", "default": 80}}}}}}}}}}]}}`

// Argo CD's diffs read nothing of a cluster's OpenAPI document but the definitions of the diffed kinds. So they
// stay the same if, for every kind that there is, the slim document defines it as the API server's own does.
func TestSlimOpenAPIDefinesEveryKindAsTheWholeOneDoes(t *testing.T) {
	workspace, err := child.NewWorkspace()
	check(t, err)
	defer func() { check(t, workspace.Close()) }()

	_, whole := startWithWidgets(t, workspace, true)
	slimCluster, slim := startWithWidgets(t, workspace, false)

	var want map[string]*openapi.Schema
	definesWidget := func(context.Context) (bool, error) {
		document, err := whole.OpenAPISchema()
		want = definitions(document)
		return want["com.example.v1.Widget"] != nil, err
	}
	check(t, wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, definesWidget))

	versioned := servedKinds(t, whole)
	var kinds []schema.GroupKind
	for _, kind := range versioned {
		kinds = append(kinds, kind.GroupKind())
	}

	_, err = embedded.ExpectCall.Do(t.Context(), slimCluster.Process, kinds)
	check(t, err)
	document, err := slim.OpenAPISchema()
	check(t, err)

	for name, got := range definitions(document) {
		// A CRD's builder adds the options of a delete request, which are part of no object.
		if !proto.Equal(got, want[name]) && !strings.HasSuffix(name, ".DeleteOptions") {
			t.Errorf("%s is\n%v\nand should be\n%v", name, got, want[name])
		}
	}

	parsed, err := models.NewOpenAPIData(document)
	check(t, err)
	parser, err := managedfields.NewGVKParser(parsed, false)
	check(t, err)
	for _, kind := range versioned {
		if parser.Type(kind) == nil {
			t.Errorf("%s is not defined", kind)
		}
	}

	if len(versioned) < 60 {
		t.Errorf("only %d kinds were checked", len(versioned))
	}
}

// startWithWidgets starts a cluster and creates the Widget CRD in it.
func startWithWidgets(
	t *testing.T,
	workspace *child.Workspace,
	live bool,
) (*embedded.Cluster, *discovery.DiscoveryClient) {
	t.Helper()
	c, err := embedded.Start(t.Context(), workspace, embedded.Config{Version: "v1.37.0", Live: live})
	check(t, err)

	client := discovery.NewDiscoveryClientForConfigOrDie(c.Observer().RESTConfig())
	create := client.RESTClient().Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		SetHeader("Content-Type", "application/json").Body([]byte(widgets))
	check(t, create.Do(t.Context()).Error())
	return c, client
}

// servedKinds lists the kinds of a cluster's resources, without those of subresources.
func servedKinds(t *testing.T, client *discovery.DiscoveryClient) []schema.GroupVersionKind {
	t.Helper()
	_, lists, err := client.ServerGroupsAndResources()
	check(t, err)

	var kinds []schema.GroupVersionKind
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
			}
		}
	}
	return kinds
}

// definitions returns a document's definitions without their descriptions.
func definitions(document *openapi.Document) map[string]*openapi.Schema {
	all := map[string]*openapi.Schema{}
	for _, named := range document.GetDefinitions().GetAdditionalProperties() {
		_ = protorange.Range(named.Value.ProtoReflect(), func(values protopath.Values) error {
			if message, is := values.Index(-1).Value.Interface().(protoreflect.Message); is {
				if inner, is := message.Interface().(*openapi.Schema); is {
					inner.Description = ""
				}
			}
			return nil
		})
		all[named.Name] = named.Value
	}
	return all
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
