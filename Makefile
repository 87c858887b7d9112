# Every target does its own set-up. Go, Java 17 and Maven must be installed;
# Kafka's jars are resolved into the user's cache on first use.

GO ?= go
GOLANGCI_LINT = github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
ALL_TAGS = kafka,long,browser,promtool,compose,drivers

# The tests that run in parallel start no server, and mostly wait for a hook or a poll.
PARALLEL = -parallel 8

# Tests that start real servers run one package at a time: one cluster is enough for a small machine.
real = $(GO) test -p 1 $(PARALLEL) -count=1 -tags $(1) -timeout $(2) $(3)

.PHONY: build rehearse chaos test test-unit test-kafka test-long test-browser simulate fuzz bench lint clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/migrator ./cmd/migrator

rehearse: build
	bin/migrator rehearse

RUNS ?= 30
SEED ?= 1
chaos: build
	bin/migrator rehearse --chaos --seed $(SEED) --runs $(RUNS)

test: test-unit test-kafka

test-unit:
	$(GO) test -race $(PARALLEL) ./...

# Packages with no real test are left to test-unit.
KAFKA_PACKAGES = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^//go:build kafka[[:space:]]*$$' .)))
test-kafka:
	$(call real,kafka,25m,$(KAFKA_PACKAGES))

test-long:
	$(call real,kafka$(comma)long,3h,./...)

test-browser:
	$(GO) test -count=1 -p 1 -tags browser,promtool ./internal/ops/plan/report/... ./internal/bridge/monitor/...

SEEDS ?= 10000
simulate:
	$(GO) test -count=1 -cpu 1 -timeout 0 -v -run Seeds ./internal/test/simulation -seeds $(SEEDS)

# Go fuzzes one target at a time. Before 1.27 it can fail a sound target when the time is up.
# Shrinking is bounded, or one large input takes all of a target's time.
FUZZTIME ?= 20s
FUZZ_TOOLCHAIN ?= go1.27.1
fuzz: export GOTOOLCHAIN = $(FUZZ_TOOLCHAIN)
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func | |' | while read -r package target; do \
	  echo "$$package $$target"; $(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $$package || exit; \
	done

# BENCH takes the benchmark's flags, such as BENCH="--sizes 100x100 --sides bridge --runs 1"; see docs/design/performance.md.
bench: build
	$(GO) run ./internal/test/bench/cmd $(BENCH)

lint:
	$(GO) vet -tags $(ALL_TAGS) ./...
	$(GO) run $(GOLANGCI_LINT) run

.PHONY: dist compose-cache compose-test

dist:
	GO="$(GO)" deploy/dist

compose-cache:
	GO="$(GO)" deploy/compose/fill-cache

compose-test:
	$(call real,compose,1h,-v ./deploy/compose)

# Each takes its hosts, its engine or its cluster from the environment; see docs/design/development.md. RUN picks subtests.
.PHONY: driver-setup test-ssh test-containers test-kubernetes
drivers = $(call real,drivers,2h,-v ./internal/test/drivers -run '$(1)/$(RUN)')

driver-setup: build
	GO="$(GO)" internal/test/drivers/setup

test-ssh: driver-setup
	$(call drivers,TestSSH) -hosts '$(HOSTS)'

test-containers: driver-setup
	$(call drivers,TestCompose)

test-kubernetes: driver-setup
	$(call drivers,TestKubernetes)

clean:
	rm -rf bin dist

comma = ,
