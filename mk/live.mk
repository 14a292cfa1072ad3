# Processes with no runtime, for the tests of attaching.

test-programs: $(patsubst %.c,$(BUILD)/%,$(wildcard corpus/live/*.c))

$(BUILD)/corpus/live/%: corpus/live/%.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<
