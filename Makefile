# Each target installs what it needs: native packages into .env*/, with any conda-like tool.

ENV := $(CURDIR)/.env
LINT := $(CURDIR)/.env-lint
PEERS := $(CURDIR)/.env-peers
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
export PATH := $(ENV)/bin:$(PATH)

C_FILES = $(shell find include src cli tests bench -name '*.[ch]')

.PHONY: all demo test sanitize fuzz lint format bench accuracy scale ablation references clean

# $(call build,FOLDER,CMAKE FLAGS,TARGETS)
define build
	@cmake -S . -B $(1) -G Ninja -DCMAKE_PREFIX_PATH="$(ENV)" --log-level=WARNING $(2) $(CMAKE_FLAGS)
	@cmake --build $(1) $(if $(3),--target $(3))
endef

# $(call install,FOLDER,ENVIRONMENT FILE)
define install
	@test -n "$(CONDA)" || { echo "kith installs its dependencies with micromamba, mamba or conda," \
	    "and none is on the PATH. To get one, see" \
	    "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2; exit 1; }
	rm -rf "$(1)"
	"$(CONDA)" env create --quiet --yes --prefix "$(1)" --file $(2)
endef

all: .env/installed
	$(call build,build,,kith_cli)

.env/installed: environment.yml
	$(call install,$(ENV),$<)
	@touch $@

.env-lint/installed: .ci/lint-environment.yml
	$(call install,$(LINT),$<)
	@touch $@

.env-peers/installed: bench/environment.yml bench/requirements.txt
	$(call install,$(PEERS),$<)
	"$(PEERS)/bin/python" -m pip install --quiet -r bench/requirements.txt
	@touch $@

.env-sampler/installed: bench/sampler-environment.yml bench/sampler-requirements.txt
	$(call install,$(CURDIR)/.env-sampler,$<)
	.env-sampler/bin/python -m pip install --quiet --no-deps -r bench/sampler-requirements.txt
	@touch $@

demo: all
	@mkdir -p build/demo
	build/kith synth -o build/demo/tables
	build/kith import build/demo/tables/graph.json -o build/demo/papers.kith
	build/kith train build/demo/papers.kith -o build/demo/subjects.safetensors
	build/kith predict build/demo/subjects.safetensors build/demo/papers.kith -o build/demo/subjects.csv
	@head -n 4 build/demo/subjects.csv
	build/kith eval build/demo/subjects.safetensors build/demo/papers.kith

# Tests run in their own folders, so the data's path must be absolute.
CTEST = KITH_DATA="$(abspath $(KITH_DATA))" ctest -j 2 --output-on-failure --no-tests=error --test-dir

test: .env/installed
	$(call build,build)
	$(CTEST) build

sanitize: .env/installed
	$(call build,build-sanitize,-DKITH_SANITIZE=ON)
	$(CTEST) build-sanitize $(if $(SKIP),--exclude-regex "$(SKIP)")

# Each parser for SECONDS. What fails stays in build-fuzz/TARGET.
SECONDS ?= 60
fuzz: .env/installed .env-lint/installed
	$(call build,build-fuzz,-DKITH_SANITIZE=ON -DCMAKE_C_COMPILER="$(LINT)/bin/clang" \
	    -DCMAKE_C_FLAGS="-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp",kith_fuzz)
	for target in $(or $(ONLY),graph model numpy hyperedges request); do \
	    mkdir -p build-fuzz/$$target && (cd build-fuzz/$$target && KITH_FUZZ=$$target \
	        ../tests/kith_fuzz corpus -max_total_time=$(SECONDS) -timeout=30) || exit; \
	done

lint: .env/installed .env-lint/installed
	$(call build,build)
	"$(LINT)/bin/clang-format" --dry-run --Werror $(C_FILES)
	.ci/check-layers
	.ci/tidy "$(LINT)" $(filter %.c,$(C_FILES))
	"$(LINT)/bin/ruff" check bench tests
	"$(LINT)/bin/ruff" format --check bench tests
	"$(LINT)/bin/mypy"

format: .env-lint/installed
	"$(LINT)/bin/clang-format" -i $(C_FILES)
	"$(LINT)/bin/ruff" format bench tests

# Both read real data from KITH_DATA. ONLY picks some of the rows by name.
bench: .env/installed .env-peers/installed .env-sampler/installed
	$(call build,build,,kith_cli kith_probe kith_latency)
	"$(PEERS)/bin/python" -m bench.speed "$(KITH_DATA)" $(ONLY)

accuracy: all .env-peers/installed
	"$(PEERS)/bin/python" -m bench.accuracy "$(KITH_DATA)" $(ONLY)

# On generated graphs of MAG240M's layout.
scale: all .env-peers/installed
	"$(PEERS)/bin/python" -m bench.scale $(ONLY)

ablation: all .env-peers/installed
	"$(PEERS)/bin/python" -m bench.ablation

references: .env-peers/installed
	"$(PEERS)/bin/python" -m tests.reference.paper_network
	"$(PEERS)/bin/python" -m tests.reference.graph_layers

clean:
	rm -rf build build-sanitize build-fuzz
