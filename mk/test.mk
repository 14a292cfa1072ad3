# `make test` and its set-up. Other fragments join in with:
#
#   toolchains: TARGET      something to fetch first
#   test-programs: FILE     a C program that tests need; lint builds these without warnings too
#   TEST_SUITES += TARGET   a suite of its own, run plain and with SANITIZE=1
#   soak: TARGET            a long run

# Debian's own, which sees the modules that Debian's packages install.
PYTHON ?= /usr/bin/python3
PYTEST = HEAPSCOPE=$(BUILD)/heapscope $(PYTHON) -m pytest $(PYTEST_FLAGS)

.PHONY: test test-cli test-programs packages toolchains soak soak-cli

# The suites run in a new make, since this one asked pkg-config before the packages were there.
test: toolchains ## install what is missing, then run all tests, also under ASan and UBSan
	+$(Q)scripts/run-tests test-unit test-cli $(TEST_SUITES)

packages:
	$(Q)scripts/install-packages build test deb static

toolchains: packages ## fetch the runtimes that tests use into .toolchains/

test-cli: all test-programs ## run the command-line tests; PYTEST_FLAGS='-k WORD' picks some
	$(Q)$(PYTEST)

soak: soak-cli ## run the long tests

soak-cli: all test-programs
	$(Q)$(PYTEST) -m soak
