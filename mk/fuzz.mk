# Fuzzing. The inspector is built once more, by clang, and linked with each tests/fuzz/NAME.c.

FUZZ := build/fuzz
FUZZ_SECONDS ?= 1200
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/obj/%.o,\
	$(filter-out %/cli/main.c,$(sort $(shell find inspector formats plugins -name '*.c'))))
FUZZ_PROGRAMS := $(patsubst tests/fuzz/%.c,$(FUZZ)/%,$(wildcard tests/fuzz/*.c))
FUZZ_SUPPORT := $(FUZZ)/obj/tests/fuzz/support/fuzz.o
FUZZ_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
# Tracing comparisons too would make whole commands several times slower.
FUZZ_COVERAGE := -fsanitize-coverage=inline-8bit-counters,pc-table,trace-loads
FUZZ_RUN = PYTHONPATH=tests/cli $(PYTHON) tests/fuzz/fuzz.py

.PHONY: fuzz fuzz-short fuzz-programs
.SECONDARY: $(FUZZ_OBJECTS) $(FUZZ_SUPPORT) $(FUZZ_PROGRAMS:$(FUZZ)/%=$(FUZZ)/obj/tests/fuzz/%.o)

fuzz: fuzz-programs ## fuzz all targets at once for 20 minutes; FUZZ_TARGETS picks some
	$(Q)$(FUZZ_RUN) --seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-short: fuzz-programs ## fuzz each target for a fixed number of seeded runs
	$(Q)$(FUZZ_RUN) $(FUZZ_TARGETS)

fuzz-programs: toolchains
	$(Q)scripts/install-packages fuzz
	$(Q)$(MAKE) all $(FUZZ_PROGRAMS)

$(FUZZ)/obj/tests/%.o: FUZZ_COVERAGE :=
$(FUZZ)/obj/%.o: %.c
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)clang $(HS_CPPFLAGS) $(PROCESSOR_FLAGS) $(WARNINGS) -O1 -gline-tables-only -fno-omit-frame-pointer \
		-fno-optimize-sibling-calls $(FUZZ_SANITIZERS) $(FUZZ_COVERAGE) -MMD -MP -c -o $@ $<

$(FUZZ)/dumps: FUZZ_WRAPS := -Wl,--wrap=mmap,--wrap=munmap,--wrap=elf_begin,--wrap=__asan_memcpy
$(FUZZ_PROGRAMS): $(FUZZ)/%: $(FUZZ)/obj/tests/fuzz/%.o $(FUZZ_SUPPORT) $(FUZZ_OBJECTS)
	$(call say,LD,$@)
	$(Q)clang -fopenmp -fsanitize=fuzzer $(FUZZ_SANITIZERS) $(FUZZ_WRAPS) -o $@ $^ $(HS_LIBS)

-include $(shell find $(FUZZ)/obj -name '*.d' 2>/dev/null)
