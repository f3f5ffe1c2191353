package controlplane

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

const (
	widgetsPath   = "/apis/example.com/v1/namespaces/shop/widgets"
	crdsPath      = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	admissionPath = "/apis/admissionregistration.k8s.io/v1"
)

// askedServer is a dryRuns before an API server that numbers its answers.
type askedServer struct {
	*dryRuns
	t      *testing.T
	asked  int
	status int
	// meanwhile runs while the API server works on a request.
	meanwhile func()
}

func (s *askedServer) request(method, path string) *http.Request {
	r := httptest.NewRequest(method, path, nil)

	factory := request.RequestInfoFactory{
		APIPrefixes:          sets.NewString("api", "apis"),
		GrouplessAPIPrefixes: sets.NewString("api"),
	}
	info, err := factory.NewRequestInfo(r)
	if err != nil {
		s.t.Fatal(err)
	}
	return r.WithContext(request.WithRequestInfo(r.Context(), info))
}

func (s *askedServer) write(method, path string) {
	info, _ := request.RequestInfoFrom(s.request(method, path).Context())
	s.noteWrite(info)
}

func (s *askedServer) goQuiet() { s.beginWait()() }

func (s *askedServer) dryRun(path, body string) string {
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.asked++
		s.meanwhile()

		w.Header().Set("Warning", fmt.Sprint("warning ", s.asked))
		w.WriteHeader(s.status)
		fmt.Fprint(w, "answer ", s.asked)
	})

	said := httptest.NewRecorder()
	s.serve(said, s.request(http.MethodPatch, path+"?dryRun=All"), []byte(body), api)
	return fmt.Sprint(said.Code, said.Header(), said.Body)
}

func newAskedServer(t *testing.T) *askedServer {
	return &askedServer{dryRuns: newDryRuns(), t: t, status: http.StatusOK, meanwhile: func() {}}
}

func TestADryRunIsAskedAgainAfterAWriteThatBearsOnIt(t *testing.T) {
	for _, test := range []struct {
		method, path string
		bears        bool
	}{
		{http.MethodPatch, widgetsPath + "/a", true},
		{http.MethodPut, widgetsPath + "/a/status", true},
		{http.MethodDelete, widgetsPath + "/a", true},
		{http.MethodDelete, widgetsPath, true},
		{http.MethodPatch, crdsPath + "/widgets.example.com", true},
		{http.MethodPost, admissionPath + "/validatingwebhookconfigurations", true},
		{http.MethodPost, admissionPath + "/mutatingadmissionpolicies", true},
		{http.MethodPatch, "/api/v1/namespaces/shop", true},
		{http.MethodPut, "/api/v1/namespaces/shop/resourcequotas/all/status", true},

		{http.MethodPatch, widgetsPath + "/b", false},
		{http.MethodPost, widgetsPath, false},
		{http.MethodPatch, crdsPath + "/gadgets.example.com", false},
		{http.MethodPost, "/api/v1/namespaces/shop/pods", false},
	} {
		s := newAskedServer(t)
		first := s.dryRun(widgetsPath+"/a", "size: 1")

		s.write(test.method, test.path)
		s.goQuiet()

		if isNew := s.dryRun(widgetsPath+"/a", "size: 1") != first; isNew != test.bears {
			t.Errorf("after %s %s, the API server was asked %d times", test.method, test.path, s.asked)
		}
	}
}

func TestADryRunThatMayEndOtherwiseIsAskedAgain(t *testing.T) {
	for name, prepare := range map[string]func(*askedServer){
		"it was refused":      func(s *askedServer) { s.status = http.StatusUnprocessableEntity },
		"it would create":     func(s *askedServer) { s.status = http.StatusCreated },
		"a webhook was asked": func(s *askedServer) { s.meanwhile = s.noteWebhookCall },
		"admission may not have caught up": func(s *askedServer) {
			s.write(http.MethodPost, admissionPath+"/validatingwebhookconfigurations")
		},
		"a write began during the wait for quiet": func(s *askedServer) {
			wentQuiet := s.beginWait()
			s.write(http.MethodPatch, widgetsPath+"/a")
			wentQuiet()
		},
	} {
		s := newAskedServer(t)
		prepare(s)

		first := s.dryRun(widgetsPath+"/a", "size: 1")
		s.goQuiet()

		if s.dryRun(widgetsPath+"/a", "size: 1") == first {
			t.Errorf("%s, and yet the answer was kept", name)
		}
	}

	s := newAskedServer(t)
	if s.dryRun(widgetsPath+"/a", "size: 1") == s.dryRun(widgetsPath+"/a", "size: 2") {
		t.Error("other content got the same answer")
	}

	const service = "/api/v1/namespaces/shop/services/web"
	if first := s.dryRun(service, "nodePort: 30000"); s.dryRun(service, "nodePort: 30000") == first {
		t.Error("an answer was kept that depends on the ports of other Services")
	}
}

func TestFieldValidationStaysWhereItCouldFindSomething(t *testing.T) {
	for body, want := range map[string]string{
		`{"data": {"a": "1", "b": "2"}}`: "Ignore",
		`{"data": {"a": "1", "a": "2"}}`: "Strict",
		"data: {a: 1, a: 2}":             "Strict",
	} {
		r := httptest.NewRequest(http.MethodPatch, widgetsPath+"/a?fieldValidation=Strict&force=true", nil)
		parseOnce(r, []byte(body))

		if query := r.URL.Query(); query.Get("fieldValidation") != want || !query.Has("force") {
			t.Errorf("%s: want %s, got %s", body, want, r.URL)
		}
	}
}
