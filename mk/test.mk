# `make check`, `make test` and their set-up. Other fragments join in with:
#
#   toolchains: TARGET      something to fetch first
#   test-programs: FILE     a C program that tests need; lint builds these without warnings too
#   soak: TARGET            a long run

# Debian's own, which sees the modules that Debian's packages install.
PYTHON ?= /usr/bin/python3
HEAPSCOPE ?= $(BUILD)/heapscope
PYTEST = HEAPSCOPE=$(HEAPSCOPE) $(PYTHON) -m pytest --numprocesses=$(shell nproc) --dist=loadfile \
	$(PYTEST_FLAGS)

.PHONY: check test test-c test-cli test-programs packages toolchains soak soak-cli race-build

# The suites run in a new make, since this one asked pkg-config before the packages were there.
check: toolchains ## run the quick tests: C tests, libtenure, and one .NET and JDK from cached dumps
	+$(Q)scripts/run-tests test-c "test-cli TEST_QUICK=1"

test: toolchains ## install what is missing, then run all tests, also under the sanitizers
	$(Q)rm -rf build/fresh-dumps
	+$(Q)status=0; TEST_DUMPS=build/fresh-dumps TEST_DUMPS_MIB=700 scripts/run-tests \
		test-c "all test-c SANITIZE=1" race-build test-tenure-races \
		"test-cli HEAPSCOPE=build/sanitize/heapscope:build/heapscope" || status=$$?; \
	rm -rf build/fresh-dumps; exit $$status

packages:
	$(Q)scripts/install-packages build test deb static cross

toolchains: packages ## fetch the runtimes that tests use into .toolchains/

test-c: test-unit test-tenure

test-cli: all test-programs ## run the command-line tests; PYTEST_FLAGS='-k WORD' picks some
	$(Q)$(PYTEST)

# ThreadSanitizer understands LLVM's OpenMP library, and not GCC's.
race-build:
	$(Q)$(MAKE) BUILD=build/race CC=clang SANITIZERS=-fsanitize=thread build/race/heapscope

soak: soak-cli ## run the long tests

soak-cli: all test-programs
	$(Q)$(PYTEST) -m soak
