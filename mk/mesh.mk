.PHONY: test-kubernetes test-ext-proc

test-kubernetes: ## Give the chart and every manifest to a real kube-apiserver, with the CRDs in LLMGW_SHARED
	@$(PYTHON) -m pytest $(PYTEST_ARGS) tests/kubernetes

test-ext-proc: build ## Put a real gRPC ext_proc before and after the filter. ENVOY=1.36 picks the version
	@$(if $(ENVOY),unset LLMGW_ENVOY;) LLMGW_ENVOY=$${LLMGW_ENVOY:-$$($(TOOL) envoy $(ENVOY))} && \
		export LLMGW_ENVOY && python=$$($(TOOL) ext-proc-python) && \
		"$$python" -m pytest $(PYTEST_ARGS) tests/ext_proc
