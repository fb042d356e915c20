.PHONY: test-sources

test-sources: build ## Keep a collection in step with a real Git server, S3 server and web server
	@$(PYTEST) tests/sources
