.PHONY: bench-restrictions

bench: bench-restrictions

bench-restrictions: kb ## What restrictions cost a search of 100,000 documents, and its recall
	@$(BENCH_PYTHON) bench.restrictions $(BENCH_ARGS)
