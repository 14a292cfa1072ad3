# The program. Every C file under these folders is part of it.

LIBRARIES := libdw libelf capstone jansson libxxhash libarchive libedit libutf8proc libzstd zlib \
	libdeflate sqlite3 ncursesw

SOURCES := $(sort $(shell find inspector formats plugins -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
# All but main(), for unit tests.
CORE_OBJECTS := $(filter-out %/cli/main.o,$(OBJECTS))

HS_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -I. -fopenmp \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(LIBRARIES) 2>/dev/null))
HS_CFLAGS = $(HS_CPPFLAGS) $(SYSROOT_FLAGS) $(PROCESSOR_FLAGS) $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS)
HS_LDFLAGS = -fopenmp $(SYSROOT_FLAGS) $(SANITIZERS) $(LDFLAGS)
HS_LIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) -lm

all: $(BUILD)/heapscope

# Plugins call the program's own functions.
$(BUILD)/heapscope: $(OBJECTS)
	$(call say,LD,$@)
	$(Q)$(CC) $(HS_LDFLAGS) -rdynamic -o $@ $^ $(HS_LIBS)

$(BUILD)/obj/%.o: %.c
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(HS_CFLAGS) -MMD -MP -c -o $@ $<

-include $(OBJECTS:.o=.d)
