MODULES := . tests/standins/k3s tests/standins/command
# These hold a few lines each around a large import, so they get only the linters that need no analysis of it.
WRAPPERS := tests/tools/pulumi tests/tools/pulumi-resource-kubernetes tests/tools/gateway-api
LAB := $(CURDIR)/bin/lab run
LAB_TEST := go test -tags lab -count 1 -timeout 40m -exec '$(LAB)'
# SCENARIOS picks some by name, as in `make e2e SCENARIOS=TestHeal`.
SCENARIOS ?= .
BENCHMARKS ?= ThreeServers SixNodes Emulated Scale Commands Build

.PHONY: up down demo test e2e real build dist lint docs lab bench scenarios-emulated scenarios-native

up down: build
	@scripts/local.sh $@

demo: lab
	go build -o bin/ ./tests/demo
	$(LAB) bin/demo

test: lint lab
	for module in $(MODULES); do go -C $$module test ./... || exit; done
	$(MAKE) -j 2 scenarios-emulated scenarios-native

# Each has a lab of its own. An emulated guest keeps one core busy, so the rest runs beside it.
scenarios-emulated:
	$(LAB_TEST) -run Libvirt ./tests
	$(LAB_TEST) -p 1 ./tests/lab/nspawn ./tests/standins/proxmox
scenarios-native:
	$(LAB_TEST) -skip Libvirt ./tests

e2e: lab
	go test -v -tags lab,e2e -count 1 -timeout 4h -run '$(SCENARIOS)' -exec '$(LAB)' ./tests

# Each benchmark's last results stay in bin/bench, and the table has them all.
bench: lab
	mkdir -p bin/bench
	for name in $(BENCHMARKS); do \
		$(LAB_TEST) -tags lab,e2e -v -timeout 4h -run '^$$' -bench $$name -benchtime 1x ./tests | tee bin/bench/$$name.txt; \
		grep -qx PASS bin/bench/$$name.txt || exit; \
	done
	go run ./tests/figures -json bin/bench.json bin/bench/*.txt

# The same scenarios outside the lab, with no stand-in. See docs/testing.md.
real: build
	K3SVM_REAL=1 go test -v -tags lab,e2e -count 1 -timeout 4h -run '$(SCENARIOS)' ./tests

build:
	go build -o cmd/pulumi-resource-k3svm/ ./cmd/pulumi-resource-k3svm
	go build -o bin/ ./cmd/k3svm

dist:
	scripts/dist.sh

lab: build
	go build -o bin/ ./tests/lab/cmd/lab
	bin/lab prepare

# The linter's cache knows files by content and remembers their paths, so one that checkouts share reports another's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint:
	scripts/lab-packages.sh
	{ git ls-files '*.sh'; git grep -l '^.!/.*sh$$'; } | sort -u | xargs shellcheck -x
	linter=$$(scripts/tool.sh golangci-lint) && \
	for module in $(MODULES); do (cd $$module && go vet -tags lab,e2e ./... && $$linter run) || exit; done && \
	for module in $(WRAPPERS); do (cd $$module && $$linter run --fast-only) || exit; done

docs:
	go run ./internal/generate
	go test ./internal/plan -run TestTheChangesPageIsCurrent -update
