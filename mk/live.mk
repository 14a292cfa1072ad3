# Processes with no runtime, for the tests of attaching.

test-programs: $(addprefix $(BUILD)/corpus/live/,calls subject secret.so guest.so)

$(BUILD)/corpus/live/%: corpus/live/%.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<

$(BUILD)/corpus/live/%.so: corpus/live/%.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 -D_GNU_SOURCE -shared -fPIC $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<
