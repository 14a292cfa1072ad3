# A process with no runtime, for the tests of attaching.

test-programs: $(BUILD)/corpus/live/subject

$(BUILD)/corpus/live/subject: corpus/live/subject.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<
