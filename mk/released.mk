# The last release beside this checkout. LLMGW_RELEASED names a folder with its two files, to skip their build.
RELEASED_COMMIT := c118689
RELEASED_DIR := $(LLMGW_CACHE)/released-$(RELEASED_COMMIT)
LLMGW_RELEASED ?= $(RELEASED_DIR)/dist

.PHONY: test-released

test-released: build $(LLMGW_RELEASED)/llmgw-kb ## Run the last release's filter with this service, and the reverse
	@export LLMGW_RELEASED="$(LLMGW_RELEASED)" && $(PYTEST) tests/released

# In a target folder of its own, so that this checkout's build stays valid. Only dist/ is kept.
$(RELEASED_DIR)/dist/llmgw-kb:
	rm -rf "$(RELEASED_DIR)" && mkdir -p "$(RELEASED_DIR)/source"
	git archive --output "$(RELEASED_DIR)/source.tar" $(RELEASED_COMMIT)
	cd "$(RELEASED_DIR)" && tar -xf source.tar -C source
	$(MAKE) -C "$(RELEASED_DIR)/source" build CARGO_TARGET_DIR="$(RELEASED_DIR)/source/target"
	cd "$(RELEASED_DIR)" && mv source/dist dist && rm -rf source source.tar
