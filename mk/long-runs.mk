# The runs that are too long for CI: docs/long-runs.md. Each has a Cargo workspace of its own.
SOAK_REQUESTS ?= 1000000
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= body exchange headers files

LONG_RUNS_DIR := $(CARGO_TARGET_DIR)-long
SOAK_PACKAGE := --manifest-path tests/soak/Cargo.toml
FUZZ_PACKAGE := --manifest-path fuzz/Cargo.toml

.PHONY: soak fuzz build-fuzz lint-long-runs format-long-runs

soak: build ## Send SOAK_REQUESTS requests of many tenants through Envoy, with aborts and faults
	cargo build --locked --release $(SOAK_PACKAGE) --target-dir "$(LONG_RUNS_DIR)/soak"
	@export SOAK_REQUESTS=$(SOAK_REQUESTS) LLMGW_SOAK_LOAD="$(LONG_RUNS_DIR)/soak/release/llmgw-soak" && \
		$(PYTEST) -s -x tests/soak

fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## Fuzz each of FUZZ_TARGETS for FUZZ_SECONDS. With -j2, two at a time

fuzz-%: build-fuzz
	@fuzz/run.sh "$(LONG_RUNS_DIR)/fuzz/release/$*" $(FUZZ_SECONDS) "$(LONG_RUNS_DIR)/runs/$*"

# Not --locked: its lock file has to follow the dependencies of the crates that it fuzzes.
build-fuzz:
	RUSTC_WRAPPER="$(CURDIR)/fuzz/instrument.sh" \
		cargo build --release $(FUZZ_PACKAGE) --target-dir "$(LONG_RUNS_DIR)/fuzz"

lint: lint-long-runs
format: format-long-runs

# Ruff finds the soak's Python by itself. Without its default feature, libFuzzer's C++ is not compiled.
lint-long-runs:
	cargo fmt --check $(SOAK_PACKAGE)
	cargo fmt --check $(FUZZ_PACKAGE)
	cargo clippy --locked $(SOAK_PACKAGE) --target-dir "$(LONG_RUNS_DIR)/lint" -- -D warnings
	cargo clippy --no-default-features $(FUZZ_PACKAGE) --target-dir "$(LONG_RUNS_DIR)/lint" -- -D warnings
	@export MYPYPATH=tests && $(PYTHON) -m mypy tests/soak/restricting.py tests/soak/stack.py tests/soak/usage.py

format-long-runs:
	cargo fmt $(SOAK_PACKAGE)
	cargo fmt $(FUZZ_PACKAGE)
