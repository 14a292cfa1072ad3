# `make bench`. A fragment adds a program that a benchmark needs with `bench-programs: FILE`.

.PHONY: bench bench-programs

bench: toolchains ## time heapscope beside its peers; BENCH=NAME picks tests/bench/bench_NAME.py
	$(Q)scripts/install-packages bench
	$(Q)$(MAKE) all bench-programs
	$(Q)HEAPSCOPE=$(BUILD)/heapscope PYTHONPATH=tests/cli $(PYTHON) tests/bench/run.py $(BENCH)
