# The demo runs the optimised build where there is one, and otherwise makes a quick one in dist/demo.
DEMO_DIST := $(if $(wildcard dist/llmgw-kb),dist,dist/demo)
DEMO_PROGRAMS := $(if $(filter dist,$(DEMO_DIST)),kb wasm,demo-kb demo-wasm)
DEMO = python=$$($(TOOL) demo-python) && export LLMGW_DIST=$(DEMO_DIST) && exec "$$python" scripts/run_demo.py

.PHONY: demo up down demo-parts demo-fetch demo-kb demo-wasm test-demo

demo: demo-parts ## Ask a real model about a handbook. Takes DOCS, QUESTION, CHAT_URL
	@$(DEMO) demo

up: demo-parts ## Leave the demo's stack running, and print a key and a curl line
	@$(DEMO) up

down: ## Stop it
	@$(DEMO) down

# Settings are checked first, so that a typing mistake does not take minutes to show.
demo-parts:
	@$(if $(DOCS)$(CHAT_URL)$(CHAT_MODEL),$(DEMO) check)
	@$(MAKE) --no-print-directory --jobs 3 demo-fetch $(DEMO_PROGRAMS)

demo-fetch:
	@$(DEMO) fetch

demo-kb: claim-target
	$(CARGO) build --locked -p llmgw-kb --bin llmgw-kb --profile demo
	@$(call publish,$(CARGO_TARGET_DIR)/demo/llmgw-kb,demo/llmgw-kb)

demo-wasm: claim-target
	@$(WASM_CARGO) rustc --locked -p llmgw-rag --profile demo --target $(WASM_TARGET) --crate-type cdylib
	@$(call publish,$(WASM_TARGET_DIR)/$(WASM_TARGET)/demo/llmgw_rag.wasm,demo/llmgw-rag.wasm)

test-demo: demo-kb demo-wasm ## Check the demo's answer from its quick build and its real model
	@export LLMGW_DIST=dist/demo && $(PYTEST) tests/demo
