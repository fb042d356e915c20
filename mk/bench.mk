# The benchmarks of docs/performance.md. BENCH_ARGS passes options, such as --help, to a single one.
BENCH_PACKAGE := --manifest-path bench/rust/Cargo.toml
BENCH_FILTERS := --locked $(BENCH_PACKAGE) -p bench-empty -p bench-floor --profile wasm --target $(WASM_TARGET)
BENCH_LOAD := --locked $(BENCH_PACKAGE) -p bench-load --release --target-dir "$(CARGO_TARGET_DIR)/bench-load"
bench_in = export PYTHONPATH=scripts:tests && python=$$($(TOOL) $(1)) && "$$python" -m
BENCH_PYTHON = $(call bench_in,python)
TEXTS ?= $(or $(LLMGW_SHARED),../shared)/data/mtrag-un

.PHONY: bench bench-turn bench-filter bench-search bench-tenants bench-embedder bench-prefill build-bench lint-bench format-bench

bench: bench-turn bench-embedder bench-filter bench-search bench-tenants ## Run the benchmarks that need no model server

bench-filter: wasm build-bench ## What the filter costs in Envoy, beside a floor and LiteLLM
	@$(BENCH_PYTHON) bench.filter --chart dist/bench/performance.svg $(BENCH_ARGS)

bench-search: kb ## Each store's search beside LanceDB, at 100,000 and 1,000,000 passages
	@export LANCEDB_LOG=error && $(call bench_in,lancedb-python) bench.search $(BENCH_ARGS)

bench-tenants: kb ## What a tenant's flood costs another, and `apply` up to 20,000 tenants
	@$(BENCH_PYTHON) bench.tenants $(BENCH_ARGS)

bench-turn: build ## A whole chat turn in Envoy and the service, on MTRAG-UN in the folder TEXTS
	@$(call bench_in,onnx-python) bench.turn "$(TEXTS)" $(BENCH_ARGS)

bench-embedder: kb ## The built-in embedder beside ONNX Runtime, on the same texts
	@$(call bench_in,onnx-python) bench.embedder "$(TEXTS)" $(BENCH_ARGS)

bench-prefill: build ## Tokens that the vLLM at VLLM_URL prefills over the chats in the folder CHATS
	@$(BENCH_PYTHON) bench.prefill "$(VLLM_URL)" "$(CHATS)" $(BENCH_ARGS)
ifneq ($(filter bench-prefill,$(MAKECMDGOALS)),)
$(if $(and $(VLLM_URL),$(CHATS)),,$(error Name both: make bench-prefill VLLM_URL=http://127.0.0.1:8000 CHATS=data/mtrag-un))
endif

build-bench:
	@$(WASM_CARGO) build $(BENCH_FILTERS)
	cargo build $(BENCH_LOAD)
	@mkdir -p dist/bench && cp -f "$(CARGO_TARGET_DIR)/bench-load/release/bench-load" dist/bench/load && \
		for name in empty floor; do cp "$(WASM_TARGET_DIR)/$(WASM_TARGET)/wasm/bench_$$name.wasm" dist/bench/$$name.wasm || exit; done

lint: lint-bench
format: format-bench

lint-bench:
	cargo fmt --all --check $(BENCH_PACKAGE)
	@$(WASM_CARGO) clippy $(BENCH_FILTERS) -- -D warnings
	cargo clippy $(BENCH_LOAD) -- -D warnings

format-bench:
	cargo fmt --all $(BENCH_PACKAGE)
