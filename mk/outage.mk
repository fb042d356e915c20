.PHONY: bench-outage

bench: bench-outage

bench-outage: build build-bench ## What a frozen service costs requests under a default
	@$(BENCH_PYTHON) bench.outage $(BENCH_ARGS)
