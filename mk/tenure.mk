# libtenure, with its tests, corpus programs and benchmarks, and `make demo`.

TN_ABI := 1
TN_SOURCES := $(wildcard runtime/*.c runtime/roots/*.c)
TN_OBJECTS := $(TN_SOURCES:runtime/%.c=$(BUILD)/tenure/%.o)
TN_STATIC := $(BUILD)/libtenure.a
TN_SHARED := $(BUILD)/libtenure.so
TN_CFLAGS = -std=gnu11 -D_GNU_SOURCE -I. -pthread $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS)
# For programs, which include <tenure.h> as users do.
TN_USER_CFLAGS = $(TN_CFLAGS) -idirafter runtime
LINT_CPPFLAGS += -idirafter runtime

.PHONY: libtenure test-tenure soak-tenure demo

all: libtenure

ifneq ($(IS_X86_64),)
libtenure: $(TN_STATIC) $(TN_SHARED) ## build only the runtime, which needs nothing but libc
else
libtenure:
	@echo "libtenure is left out: it runs only on x86-64."
endif

$(BUILD)/tenure/%.o: runtime/%.c
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(TN_CFLAGS) -fPIC -fvisibility=hidden -mpopcnt -mprfchw \
		-fno-strict-aliasing -MMD -MP -c -o $@ $<

$(TN_STATIC): $(TN_OBJECTS)
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# Bound at once, since the loader must not run while threads are stopped; never unloaded, since
# a signal handler and a thread run its code.
$(TN_SHARED): $(TN_OBJECTS)
	$(call say,LD,$@)
	$(Q)$(CC) -shared -pthread $(SANITIZERS) $(LDFLAGS) -Wl,-z,now,-z,nodelete,-Bsymbolic-functions \
		-Wl,-soname,$(@F).$(TN_ABI) -o $@.$(TN_ABI) $^
	$(Q)ln -sf $(@F).$(TN_ABI) $@

-include $(TN_OBJECTS:.o=.d)

# Corpus programs: $(BUILD)/corpus/tenure/VARIANT/NAME, where each word of VARIANT is one of
#   gcc, clang     the compiler; $(CC) if neither
#   O0, O2         the optimisation
#   shared, static link with libtenure.so, or with no shared library at all; else with libtenure.a
#   stripped
#   asan           with AddressSanitizer, though the library is built without

TN_CORPUS := $(patsubst corpus/tenure/%.c,%,$(wildcard corpus/tenure/*.c))
TN_CORPUS_SUPPORT := corpus/tenure/support/planted.c
TN_ADDONS := $(addprefix $(BUILD)/corpus/tenure/O2/,addon.so addon-exec.so)
tn_variant = $(filter $(1),$(subst -, ,$(notdir $(@D))))
tn_corpus_cc = $(or $(call tn_variant,gcc clang),$(CC)) $(TN_USER_CFLAGS) -g \
	$(addprefix -,$(call tn_variant,O0 O2 static)) $(if $(call tn_variant,stripped),-s) \
	$(if $(call tn_variant,asan),-fsanitize=address) $(LDFLAGS)
TN_LINK_SHARED = -L$(BUILD) -ltenure -Wl,-rpath,'$$ORIGIN/../../..'

test-programs: $(TN_CORPUS:%=$(BUILD)/corpus/tenure/O2/%) $(TN_ADDONS)
bench-programs: $(BUILD)/corpus/tenure/O2/mixed

define tn_corpus_rule
$$(BUILD)/corpus/tenure/$(1)/%: corpus/tenure/%.c $$(wildcard corpus/tenure/support/*) \
		$$(TN_STATIC) $$(TN_SHARED)
	$$(call say,CC,$$@)
	$$(Q)mkdir -p $$(@D)
	$$(Q)$$(tn_corpus_cc) -o $$@ $$< $$(TN_CORPUS_SUPPORT) \
		$$(if $$(call tn_variant,shared),$$(TN_LINK_SHARED),$$(TN_STATIC))
endef
$(foreach variant,O2 gcc-O0 gcc-O2 clang-O0 clang-O2 O2-shared O2-static O2-shared-stripped \
	O2-static-stripped O2-asan O2-shared-asan,$(eval $(call tn_corpus_rule,$(variant))))

$(BUILD)/corpus/tenure/O2/addon-exec.so: TN_TLS_MODEL := -ftls-model=initial-exec
$(TN_ADDONS): corpus/tenure/support/addon.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(tn_corpus_cc) -shared -fPIC $(TN_TLS_MODEL) -o $@ $<

demo: ## build, run a leaky C program on libtenure, dump it and print the report
	$(Q)scripts/install-packages build
	$(Q)$(MAKE) all $(BUILD)/corpus/tenure/O2/shop
	$(Q)scripts/demo $(BUILD)/heapscope $(BUILD)/corpus/tenure/O2/shop $(BUILD)/demo.core

# Tests: each tests/tenure/NAME.c is a cmocka program.

TN_TESTS := $(patsubst tests/tenure/%.c,$(BUILD)/tests/tenure/%,$(wildcard tests/tenure/*.c))
TN_TEST_SUPPORT := $(wildcard tests/tenure/support/*.c) $(TN_CORPUS_SUPPORT)
SOAK_SECONDS ?= 600

test-programs: $(TN_TESTS)
soak: soak-tenure

test-tenure: $(TN_TESTS) ## run the runtime's tests
	$(Q)set -e; for test in $^; do $$test; done

soak-tenure: $(BUILD)/tests/tenure/model
	$(Q)$< $(SOAK_SECONDS)

$(BUILD)/tests/tenure/%: tests/tenure/%.c $(wildcard tests/tenure/support/*) $(TN_TEST_SUPPORT) \
		$(TN_STATIC)
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(TN_USER_CFLAGS) $(LDFLAGS) -o $@ $< $(TN_TEST_SUPPORT) $(TN_STATIC) -lcmocka

# The same under ThreadSanitizer. The code that runs in a signal handler or reads stacks is left plain.

TN_RACE_TESTS := build/race/tenure/model build/race/tenure/parallel

.PHONY: test-tenure-races
test-tenure-races: $(TN_RACE_TESTS)
	$(Q)TSAN_OPTIONS=die_after_fork=0 setarch --addr-no-randomize sh -ec \
		'build/race/tenure/model && build/race/tenure/parallel "*_at_scale"'

$(TN_RACE_TESTS): build/race/tenure/%: tests/tenure/%.c $(TN_SOURCES) $(TN_TEST_SUPPORT) $(TN_OBJECTS)
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)clang $(TN_USER_CFLAGS) -fsanitize=thread -DUNDER_TSAN -mpopcnt -fno-strict-aliasing -o $@ $< \
		$(wildcard runtime/*.c) $(filter $(BUILD)/tenure/roots/%,$(TN_OBJECTS)) \
		$(TN_TEST_SUPPORT) -lcmocka

# Benchmarks: each workload is built once for each collector.

TN_WORKLOADS := $(patsubst tests/bench/tenure/%.c,%,$(wildcard tests/bench/tenure/*.c))
TN_BENCH_HEADERS := $(wildcard tests/bench/tenure/*.h)

test-programs: $(TN_WORKLOADS:%=$(BUILD)/bench/%-tenure)
bench-programs: $(TN_WORKLOADS:%=$(BUILD)/bench/%-tenure) $(TN_WORKLOADS:%=$(BUILD)/bench/%-bdwgc)

$(BUILD)/bench/%-tenure: tests/bench/tenure/%.c $(TN_BENCH_HEADERS) $(TN_STATIC)
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(TN_USER_CFLAGS) $(LDFLAGS) -o $@ $< $(TN_STATIC)

$(BUILD)/bench/%-bdwgc: tests/bench/tenure/%.c $(TN_BENCH_HEADERS)
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(TN_CFLAGS) -DWITH_BDWGC $(LDFLAGS) -o $@ $< -l:libgc.a
