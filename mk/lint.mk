# `make lint`. Other fragments join in with `lint: TARGET`, and with `LINT_CPPFLAGS += -I...` for
# C files that need more than the inspector's flags. One C file: make build/lint/FILE.ok

# $(call sources,FIND-TESTS)
sources = $(sort $(patsubst ./%,%,$(shell find . \( -name build -o -name .git -o -name .toolchains \) \
	-prune -o -type f \( $(1) \) -print)))

LINT_PYTHON = $(call sources,-name '*.py') scripts/check-layers
LINT_TYPED = $(filter-out tests/cli/test_% %/conftest.py,$(LINT_PYTHON))
LINT_SHELL = $(shell grep -lE '^.!/bin/(ba)?sh' $(call sources,-perm -u+x -o -name '*.sh'))
LINT_STEPS := lint-c lint-gcc lint-clang lint-layers lint-plugin lint-python lint-shell lint-csharp

.PHONY: lint lint-packages $(LINT_STEPS)

lint: lint-packages ## check format, lint, and build without warnings with gcc and clang
	$(Q)$(MAKE) --keep-going $(LINT_STEPS)

lint-packages: dotnet-toolchains
	$(Q)scripts/install-packages build test lint

lint-c: $(patsubst %,build/lint/%.ok,$(call sources,-name '*.[ch]'))

build/lint/%.h.ok: %.h .clang-format
	$(Q)clang-format --dry-run --Werror $<
	$(Q)mkdir -p $(@D) && touch $@

build/lint/%.c.ok: %.c .clang-format .clang-tidy
	$(call say,TIDY,$<)
	$(Q)mkdir -p $(@D)
	$(Q)clang-format --dry-run --Werror $<
	$(Q)clang-tidy --quiet $< -- $(HS_CPPFLAGS) $(LINT_CPPFLAGS) -fno-caret-diagnostics
	$(Q)$(CC) $(HS_CPPFLAGS) $(LINT_CPPFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.dep) $<
	$(Q)touch $@

lint-gcc lint-clang: lint-%:
	$(Q)$(MAKE) BUILD=build/lint/$* CC=$* WERROR=1 all test-programs \
		$(UNIT_TESTS:$(BUILD)/%=build/lint/$*/%)

lint-layers: lint-gcc
	$(Q)scripts/check-layers build/lint/gcc/obj

# Comments and spacing do not count.
lint-plugin:
	$(Q)sum=$$(cat $(sort $(PLUGIN_HEADERS)) | tr -d '\\' | gcc -fpreprocessed -dD -E -P -w - | \
		grep -v 'define PLUGIN_INTERFACE' | tr -d ' \t\n' | cksum | cut -d ' ' -f 1); \
	grep -q "define PLUGIN_INTERFACE $$sum$$" inspector/cli/plugin.h || \
		{ echo "The plugins' headers have changed: set PLUGIN_INTERFACE to $$sum" >&2; exit 1; }

lint-python:
	$(Q)$(PYTHON) -m flake8 $(LINT_PYTHON)
	$(Q)$(PYTHON) -m mypy --no-error-summary $(LINT_TYPED)

lint-shell:
	$(Q)shellcheck --external-sources $(LINT_SHELL)

lint-csharp:
	$(Q)if [ -e .toolchains/dotnet/sdk ] || [ "$$CI" = true ]; then \
		$(DOTNET) format whitespace --folder --verify-no-changes --include corpus/ tests/; \
	else \
		echo "C# format not checked: $$(cat .toolchains/dotnet/sdk.missing)"; \
	fi

-include $(shell find build/lint -name '*.dep' 2>/dev/null)
