# libtenure, with its tests, corpus programs and benchmarks, and `make demo`.

TN_ABI := 1
TN_SOURCES := $(wildcard runtime/*.c)
TN_OBJECTS := $(TN_SOURCES:runtime/%.c=$(BUILD)/tenure/%.o)
TN_STATIC := $(BUILD)/libtenure.a
TN_SHARED := $(BUILD)/libtenure.so
TN_CFLAGS = -std=gnu11 -D_GNU_SOURCE -I. -pthread $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS)
# For programs, which include <tenure.h> as users do.
TN_USER_CFLAGS = $(TN_CFLAGS) -idirafter runtime
LINT_CPPFLAGS += -idirafter runtime

.PHONY: libtenure test-tenure soak-tenure demo

all: libtenure

libtenure: $(TN_STATIC) $(TN_SHARED) ## build only the runtime, which needs nothing but libc

$(BUILD)/tenure/%.o: runtime/%.c
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(TN_CFLAGS) -fPIC -fvisibility=hidden -fno-semantic-interposition -mpopcnt \
		-fno-strict-aliasing -MMD -MP -c -o $@ $<

$(TN_STATIC): $(TN_OBJECTS)
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# Bound at once, since the loader must not run while threads are stopped; never unloaded, since
# a signal handler and a thread run its code.
$(TN_SHARED): $(TN_OBJECTS)
	$(call say,LD,$@)
	$(Q)$(CC) -shared -pthread $(SANITIZERS) $(LDFLAGS) -Wl,-z,now,-z,nodelete \
		-Wl,-soname,$(@F).$(TN_ABI) -o $@.$(TN_ABI) $^
	$(Q)ln -sf $(@F).$(TN_ABI) $@

-include $(TN_OBJECTS:.o=.d)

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
