LLMGW_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/llmgw
CARGO_TARGET_DIR ?= $(LLMGW_CACHE)/target
HF_HOME ?= $(LLMGW_CACHE)/huggingface
export LLMGW_CACHE CARGO_TARGET_DIR HF_HOME

TOOL := python3 scripts/tool.py
PYTHON = python=$$($(TOOL) python) && "$$python"
PYTEST = $(if $(ENVOY),unset LLMGW_ENVOY;) export LLMGW_ENVOY && \
	LLMGW_ENVOY=$${LLMGW_ENVOY:-$$($(TOOL) envoy $(ENVOY))} && \
	$(PYTHON) -m pytest $(PYTEST_ARGS)
# How many test files run at once. A file stays in one process, as its tests share their servers.
PYTEST_JOBS ?= auto
PARALLEL_PYTEST = $(PYTEST) --numprocesses $(PYTEST_JOBS) --maxprocesses 8 --dist loadfile

# Without make's flags, under which Cargo would look for make's job server instead of counting the cores.
CARGO := MAKEFLAGS= MFLAGS= cargo
WASM_TARGET := wasm32-unknown-unknown
# A target folder of its own, so that the two builds never wait for each other's lock.
WASM_TARGET_DIR := $(CARGO_TARGET_DIR)/filter
WASM_CARGO = cargo=$$($(TOOL) wasm-cargo) && PATH="$$(dirname "$$cargo"):$$PATH" MAKEFLAGS= MFLAGS= \
	CARGO_TARGET_DIR="$(WASM_TARGET_DIR)" RUSTFLAGS="-C target-feature=+simd128" "$$cargo"
WASM_FLAGS := --locked -p llmgw-rag --profile wasm --target $(WASM_TARGET)
# Always the whole workspace in one profile: any other choice compiles the dependencies again.
NATIVE_FLAGS := --locked --workspace --release

# By rename, so that a running program keeps the file that it opened.
publish = mkdir -p $(dir dist/$(2)) && cp "$(1)" dist/$(2).$$$$ && mv -f dist/$(2).$$$$ dist/$(2)

.PHONY: help build wasm kb release lint lint-rust lint-python format lock \
	claim-target check test test-rust test-envoy test-corpora test-scale test-compose test-vllm

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' $(MAKEFILE_LIST) | awk -F'|' '{ printf "make %-18s %s\n", $$1, $$2 }'

build: wasm kb ## Write dist/llmgw-rag.wasm and dist/llmgw-kb

# Cargo tells what has changed by the clock, so it would take another checkout's newer build for ours.
claim-target:
	@[ "$$(cat "$(CARGO_TARGET_DIR)/checkout" 2>/dev/null)" = "$(CURDIR)" ] || { \
		find src crates examples -name '*.rs' -exec touch {} + && mkdir -p "$(CARGO_TARGET_DIR)" && \
		echo "$(CURDIR)" >"$(CARGO_TARGET_DIR)/checkout"; }

# Without the rlib beside it, the module gets link-time optimisation.
wasm: claim-target
	@$(WASM_CARGO) rustc $(WASM_FLAGS) --crate-type cdylib
	@$(call publish,$(WASM_TARGET_DIR)/$(WASM_TARGET)/wasm/llmgw_rag.wasm,llmgw-rag.wasm)

# With --examples, cargo gives the dependencies the same features as for the tests.
# `check` keeps artefacts of its own but links them to the same names, so only dist/ is sure to hold this build.
kb: claim-target
	$(CARGO) build $(NATIVE_FLAGS) --bins --examples
	@$(call publish,$(CARGO_TARGET_DIR)/release/llmgw-kb,llmgw-kb)
	@$(call publish,$(CARGO_TARGET_DIR)/release/examples/reference,filter-reference)

release: build ## Write this platform's archive and its checksum to dist/
	@python3 scripts/release.py dist

check: claim-target ## Run the Rust tests, with overflow checks, on both stores. The quick loop
	@LLMGW_POSTGRES=$${LLMGW_POSTGRES:-$$($(TOOL) postgres)} && export LLMGW_POSTGRES && \
		python3 scripts/rust_tests.py $(NATIVE_FLAGS) --config .cargo/check.toml

test-rust: check

# `check` is no prerequisite: under -j it could replace the program that `kb` is about to publish.
test: build ## Run the Rust tests and the end-to-end tests. PYTEST_JOBS=0 runs them one at a time
	@$(MAKE) --no-print-directory check
	@$(PARALLEL_PYTEST) tests/filter tests/service tests/stack tests/deploy

test-envoy: build ## Run only the tests that have an Envoy in them. ENVOY=1.36 picks the version
	@$(PARALLEL_PYTEST) tests/filter tests/stack tests/deploy --ignore tests/deploy/test_manifests.py

test-corpora: build ## Check extraction and ranking on the public data in LLMGW_SHARED
	@$(PYTEST) tests/corpora

test-scale: build ## 100 kills, recall among 100,000 passages, a 1 GiB cap (Docker) and full disks (root)
	@export KILLS=100 && $(PYTEST) -s tests/service/test_crashes.py tests/scale

test-compose: build ## Bring docker-compose.yml up and ask through it
	@$(PYTEST) tests/compose

test-vllm: build ## Check all three APIs and the prefix cache on the vLLM at VLLM_URL
	@$(PYTEST) -s tests/vllm
ifneq ($(filter test-vllm,$(MAKECMDGOALS)),)
$(if $(VLLM_URL),,$(error Name a running vLLM: make test-vllm VLLM_URL=http://127.0.0.1:8000))
endif

lint: lint-rust lint-python ## Run rustfmt, clippy, ruff, mypy and actionlint
	@actionlint=$$($(TOOL) actionlint) && "$$actionlint" .github/workflows/*.yml

lint-rust: claim-target
	cargo fmt --all --check
	cargo clippy $(NATIVE_FLAGS) --all-targets -- -D warnings
	@$(WASM_CARGO) clippy $(WASM_FLAGS) -- -D warnings

lint-python:
	@$(PYTHON) -m ruff check && "$$python" -m ruff format --check && "$$python" -m mypy

format: ## Format the Rust and Python code
	cargo fmt --all
	@$(PYTHON) -m ruff format && "$$python" -m ruff check --fix

lock: ## Pin scripts/requirements/*.in anew. Needs uv
	cd scripts/requirements && for pins in clients:3.11 conda:3.10 demo:3.10 dev:3.10 ext-proc:3.11 lancedb:3.11 litellm:3.11 onnx:3.11; do \
		uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate \
			--python-version $${pins#*:} $${pins%:*}.in -o $${pins%:*}.txt || exit; done

# By wildcard, as the Dockerfile builds without them.
include $(wildcard mk/*.mk)
