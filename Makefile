# Kubernetes and Argo CD need this Go; an older one fetches it. One set of flags keeps the build cache valid.
export GOTOOLCHAIN := go1.27.3
export CGO_ENABLED := 0
# No binary keeps its debug information, so the compiler need not make it.
export GOFLAGS := $(filter-out -gcflags=all=-dwarf=false,$(shell go env GOFLAGS)) -gcflags=all=-dwarf=false

# The folder with other people's charts: corpus/ and scenarios/. Only corpus, scenarios, histories and bench need it.
DATA ?= ../shared
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
# These two carry the schemas of SARIF and of JUnit.
SARIF := github.com/owenrumney/go-sarif/v3@v3.3.1
JUNIT := github.com/yannh/kubeconform@v0.8.0
KWOK := sigs.k8s.io/kwok@v0.8.0

STOCK := $(addprefix bin/stock/bin/,etcd kube-apiserver kube-controller-manager kube-scheduler kubectl helm)

# The programs that a user brings, for the long tier. They are kept off PATH: a test names the ones that it wants.
THEIRS := $(addprefix bin/theirs/,helm3 gator kyverno source-controller kustomize-controller helm-controller)

# What the images for real containers hold beside those.
NODE := $(addprefix bin/stock/bin/,kubelet kubeadm kube-proxy coredns local-path-provisioner workload agent \
	podinfo podcli grpc-health-probe)

AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

# The linter vets, so the tests need not.
GO_TEST := go test -vet=off -ldflags='-s -w' -count=1 -parallel=4
TEST_ENV := PATH="$$PATH:$(CURDIR)/bin/stock/bin" REHEARSE_BINARY=$(CURDIR)/bin/rehearse
TEST := $(TEST_ENV) $(GO_TEST)

# A test with such a name is in the long tier. Every other test is in the quick one.
LONG := '^TestLong_'

.PHONY: build demo tools test test-long test-kind node-image node-packages lint generate release installed cases corpus mutants fuzz scenarios histories bench

build:
	go build -ldflags='-s -w' -o bin/rehearse ./cmd/rehearse

# The first run finds the example's fault, and so exits 1. The second has the fix.
demo: build
	bin/rehearse chart examples/shop; test $$? -eq 1
	bin/rehearse chart examples/shop -f examples/shop-fixed.yaml

# Other people's programs and schemas, against which some tests check. Without one its tests are skipped, or under
# CI=true fail.
tools: $(STOCK) bin/stock/bin/actionlint bin/schemas/sarif.json bin/schemas/junit.xsd

test: build
	$(TEST) -timeout=30m -skip $(LONG) $(ARGS) ./...

test-long: build $(THEIRS)
	REHEARSE_THEIRS=$(CURDIR)/bin/theirs REHEARSE_CHARTS=$(abspath $(DATA))/corpus/charts \
		$(TEST) -timeout=90m -run $(LONG) $(ARGS) ./...

# The long tier's tests with real containers: in our own image, on kind, and on a cluster whose node is a guest machine.
test-kind: build node-image
	$(AS_ROOT) test/image.sh
	$(TEST_ENV) bin/stock/bin/guest engine $(GO_TEST) -tags containers -timeout=3h -run '^TestKind_' $(ARGS) ./test/e2e
	$(TEST_ENV) bin/stock/bin/guest node $(GO_TEST) -tags containers -timeout=3h -run '^TestNode_' $(ARGS) ./test/e2e

node-image: node-packages bin/guest/disk.img bin/stock/bin/guest

node-packages:
	.ci/install debootstrap mkfs.ext4:e2fsprogs qemu-system-x86_64:qemu-system-x86

lint: bin/golangci-lint
	bin/golangci-lint run ./...

generate:
	$(TEST) ./test/house -update

# Archives for every platform in dist/. Without a tag they are a snapshot.
release: bin/stock/bin/goreleaser
	bin/stock/bin/goreleaser release --clean --skip=publish --parallelism=1 --timeout=2h $(if $(shell git tag --points-at HEAD),,--snapshot)

installed:
	test/installed.sh

cases: build
	go run ./test/corpus -cases $(ARGS)

corpus: build
	go run ./test/corpus -data $(DATA) $(ARGS)

mutants: build
	go run ./test/corpus -data $(DATA) -mutants 40 $(ARGS)

scenarios: build
	go run ./test/corpus -data $(DATA) -scenarios 1 $(ARGS)

fuzz:
	for reader in Files Manifests Archives Masking; do go test ./test/fuzz -run '^$$' -fuzz Fuzz$$reader -fuzztime $(or $(TIME),1m) || exit; done

histories: build
	REHEARSE_SEEDS=$(or $(SEEDS),5) REHEARSE_CHARTS=$(abspath $(DATA))/corpus/charts \
		$(TEST) -tags corpus -timeout=2h -v ./test/e2e -run Histories

# KIND=1 adds the measures with real containers, which need what test-kind needs.
bench: build $(STOCK) bin/stock/bin/kwok $(if $(KIND),node-image)
	$(if $(KIND),bin/stock/bin/guest engine) go run ./test/bench -data $(DATA) -kwok-module "$$(go list -m -f '{{.Dir}}' $(KWOK))" $(ARGS)

bin/golangci-lint:
	GOBIN=$(CURDIR)/bin go install $(LINT)

# Kubernetes and Helm take their versions from linker flags. Before make 4.4, $(shell) does not get exported variables.
versionOf = $(or $(shell GOTOOLCHAIN=$(GOTOOLCHAIN) go list -C tools/stock -m -f '{{.Version}}' $(1)),\
	$(error tools/stock/go.mod gives no version of $(1)))
kubernetesVersion = $(foreach package,k8s.io/component-base/version k8s.io/client-go/pkg/version,\
	-X $(package).gitVersion=$(1) -X $(package).gitMajor=1 -X $(package).gitMinor=$(word 2,$(subst ., ,$(1))))

bin/stock/bin/etcd: tools/stock/go.mod
	go build -C tools/stock -ldflags='-s -w' -o $(CURDIR)/$@ go.etcd.io/etcd/server/v3

bin/stock/bin/kube%: tools/stock/go.mod Makefile
	go build -C tools/stock -ldflags='-s -w $(call kubernetesVersion,$(call versionOf,k8s.io/kubernetes))' -o $(CURDIR)/$@ k8s.io/kubernetes/cmd/$(@F)

bin/stock/bin/helm: tools/stock/go.mod Makefile
	go build -C tools/stock -ldflags='-s -w -X helm.sh/helm/v4/internal/version.version=$(call versionOf,helm.sh/helm/v4)' -o $(CURDIR)/$@ helm.sh/helm/v4/cmd/helm

bin/stock/bin/coredns: tools/node/go.mod tools/node/coredns/main.go
	go build -C tools/node -ldflags='-s -w' -o $(CURDIR)/$@ ./coredns

$(addprefix bin/stock/bin/,local-path-provisioner podinfo podcli grpc-health-probe): tools/node/go.mod
	go build -C tools/node -ldflags='-s -w' -o $(CURDIR)/$@ $$(go list -C tools/node tool | grep '/$(@F)$$')

bin/stock/bin/workload bin/stock/bin/agent: bin/stock/bin/%: test/guest/%/main.go
	go build -ldflags='-s -w' -o $@ ./$(<D)

bin/stock/bin/guest: $(wildcard test/guest/*.go test/stock/*.go)
	go build -ldflags='-s -w' -o $@ ./test/guest

bin/guest/disk.img: $(STOCK) $(NODE) $(wildcard test/guest/*.sh test/guest/join test/guest/node/* test/guest/units/*)
	$(AS_ROOT) test/guest/image.sh "$$(go list -m -f '{{.Dir}}' sigs.k8s.io/kind)"

bin/stock/bin/actionlint: tools/actionlint/go.mod
bin/stock/bin/goreleaser: tools/goreleaser/go.mod
bin/stock/bin/actionlint bin/stock/bin/goreleaser:
	go build -C tools/$(@F) -ldflags='-s -w' -o $(CURDIR)/$@ tool

bin/theirs/helm3: tools/helm3/go.mod
	go build -C tools/helm3 -o $(CURDIR)/$@ -ldflags="-s -w -X helm.sh/helm/v3/internal/version.version=$$(\
		go list -C tools/helm3 -m -f '{{.Version}}' helm.sh/helm/v3)" tool

bin/theirs/gator: tools/gator/go.mod
bin/theirs/kyverno: tools/kyverno/go.mod
bin/theirs/gator bin/theirs/kyverno:
	go build -C tools/$(@F) -ldflags='-s -w' -o $(CURDIR)/$@ tool

bin/theirs/%-controller: tools/flux/go.mod
	go build -C tools/flux -ldflags='-s -w' -o $(CURDIR)/$@ github.com/fluxcd/$(@F)

bin/schemas/sarif.json:
	mkdir -p $(@D) && cd $(@D) && go mod download $(SARIF)
	sed -n -e 's/^const schema = `//' -e '/^{/,/^}/{s/^}.*/}/;p;}' "$$(go list -m -f '{{.Dir}}' $(SARIF))/pkg/report/v210/sarif/schema.go" >$@

bin/schemas/junit.xsd:
	mkdir -p $(@D) && cd $(@D) && go mod download $(JUNIT)
	install -m 644 "$$(go list -m -f '{{.Dir}}' $(JUNIT))/fixtures/junit.xsd" $@

bin/stock/bin/kwok:
	GOBIN=$(CURDIR)/bin/stock/bin go install $(subst @,/cmd/kwok@,$(KWOK))
