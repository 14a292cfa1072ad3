# Plain C programs for the tests of stacks and crashes: $(BUILD)/corpus/native/VARIANT/NAME, where
# each word of VARIANT is one of
#   gcc, clang   the compiler; $(CC) if neither
#   O0, O2       the optimisation
#   lto          link-time optimisation
#   static       no shared libraries
#   debugframe   call-frame information in .debug_frame alone
#   bare         no call-frame information, but frame pointers
#   noid         no build id
#   signed       signed return addresses, on arm64

NATIVE_CORPUS := $(patsubst corpus/native/%.c,%,$(wildcard corpus/native/*.c))
NATIVE_VARIANTS := O2 gcc-O0 gcc-O2 clang-O0 clang-O2 gcc-O2-lto gcc-O2-static gcc-O2-debugframe \
	gcc-O0-bare gcc-O2-noid O0 O2-static O0-bare O2-signed

native_variant = $(filter $(1),$(subst -, ,$(notdir $(@D))))
NATIVE_lto := -flto
NATIVE_debugframe := -fno-asynchronous-unwind-tables
NATIVE_bare := -fno-asynchronous-unwind-tables -g0
NATIVE_signed := -mbranch-protection=standard
NATIVE_noid := -Wl,--build-id=none

test-programs: $(NATIVE_CORPUS:%=$(BUILD)/corpus/native/O2/%)

# Never with sanitizers: these programs crash on purpose.
define native_corpus_rule
$$(BUILD)/corpus/native/$(1)/%: corpus/native/%.c
	$$(call say,CC,$$@)
	$$(Q)mkdir -p $$(@D)
	$$(Q)$$(or $$(call native_variant,gcc clang),$$(CC)) -std=gnu11 -D_GNU_SOURCE -pthread -g \
		$$(WARNINGS) $$(addprefix -,$$(call native_variant,O0 O2 static)) \
		$$(foreach word,$$(call native_variant,%),$$(NATIVE_$$(word))) -o $$@ $$<
endef
$(foreach variant,$(NATIVE_VARIANTS),$(eval $(call native_corpus_rule,$(variant))))

build/corpus/native/lib%.so: corpus/native/libraries/%.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)gcc -std=gnu11 -O2 -g -shared -fPIC $(WARNINGS) -o $@ $<

# The C and C++ incidents, built like a release with debug information.
$(BUILD)/corpus/incidents/%: corpus/incidents/c/%.c corpus/incidents/c/incident.h
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 -pthread -O2 -g $(WARNINGS) -o $@ $<

$(BUILD)/corpus/incidents/%: corpus/incidents/c/%.cpp corpus/incidents/c/incident.h
	$(call say,CXX,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CXX) -std=gnu++17 -O2 -g -Wall -Wextra -o $@ $<
