.PHONY: test-console

test-console: build ## Drive the console in headless Chromium
	@$(PARALLEL_PYTEST) tests/console
