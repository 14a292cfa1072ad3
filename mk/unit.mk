# Unit tests: each tests/unit/NAME.c is a cmocka program, linked with the whole inspector.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/unit/support/*.c))

.PHONY: test-unit
.SECONDARY: $(UNIT_SUPPORT) $(UNIT_TESTS:$(BUILD)/unit/%=$(BUILD)/obj/tests/unit/%.o)

test-unit: $(UNIT_TESTS) ## run the unit tests
	$(Q)set -e; for test in $^; do $(EMULATOR) $$test; done

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(CORE_OBJECTS)
	$(call say,LD,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(HS_LDFLAGS) -o $@ $^ $(HS_LIBS) -lcmocka

-include $(wildcard $(BUILD)/obj/tests/unit/*.d $(BUILD)/obj/tests/unit/support/*.d)

# A heapscope whose layouts of .NET a test can list and change.
test-programs: $(BUILD)/probes/layouts

$(BUILD)/probes/layouts: $(BUILD)/obj/tests/probes/layouts.o $(filter-out %/layout/members.o,$(OBJECTS))
	$(call say,LD,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(HS_LDFLAGS) -Wl,--wrap=clr_list_threads -o $@ $^ $(HS_LIBS)

-include $(wildcard $(BUILD)/obj/tests/probes/*.d)
