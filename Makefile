# Kubernetes and Argo CD need this Go; an older one fetches it. One set of flags keeps the build cache valid.
export GOTOOLCHAIN := go1.27.3
export CGO_ENABLED := 0

# The folder with other people's charts: corpus/ and scenarios/. Only corpus, scenarios, histories and bench need it.
DATA ?= ../shared
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
KWOK := sigs.k8s.io/kwok@v0.8.0

.PHONY: build demo test lint generate corpus scenarios histories bench

build:
	go build -ldflags='-s -w' -o bin/rehearse ./cmd/rehearse

# The first run finds the example's fault, and so exits 1. The second has the fix.
demo: build
	bin/rehearse chart examples/shop; test $$? -eq 1
	bin/rehearse chart examples/shop -f examples/shop-fixed.yaml

test: build
	REHEARSE_BINARY=$(CURDIR)/bin/rehearse go test -count=1 -timeout=40m ./...

lint: bin/golangci-lint
	bin/golangci-lint run ./...

generate:
	go test ./test/house -update

corpus: build
	go run ./test/corpus -data $(DATA) $(ARGS)

scenarios: build
	go run ./test/corpus -data $(DATA) -scenarios 1 $(ARGS)

histories: build
	REHEARSE_BINARY=$(CURDIR)/bin/rehearse REHEARSE_SEEDS=$(or $(SEEDS),5) REHEARSE_CHARTS=$(abspath $(DATA))/corpus/charts go test -count=1 -timeout=2h -v ./test/e2e -run Histories

bench: build bin/stock/bin/kwok
	go run ./test/bench -data $(DATA) -kwok-module "$$(go list -m -f '{{.Dir}}' $(KWOK))" $(ARGS)

bin/golangci-lint:
	GOBIN=$(CURDIR)/bin go install $(LINT)

bin/stock/bin/etcd:
	micromamba create -y -q -p $(CURDIR)/bin/stock -c conda-forge etcd kubernetes-server kubernetes-client kubernetes-helm

bin/stock/bin/kwok: | bin/stock/bin/etcd
	GOBIN=$(CURDIR)/bin/stock/bin go install $(subst @,/cmd/kwok@,$(KWOK))
