# Plain C programs for the tests of allocators: $(BUILD)/corpus/malloc/VARIANT/NAME, where VARIANT is
#   host, static        this machine's glibc; the static program is stripped
#   musl, musl-static   musl
#   jemalloc, tcmalloc  that allocator linked in, and stripped; with -static, glibc too
#   glibc-NAME          the glibc of .toolchains/glibc/NAME

MALLOC_CORPUS := $(patsubst corpus/malloc/%.c,%,$(wildcard corpus/malloc/*.c))
GLIBCS := 2.17 2.28 2.34 2.39 testing
# What is built against the oldest glibc runs on all.
OLDEST_GLIBC := $(CURDIR)/.toolchains/glibc/2.17

MALLOC_host :=
MALLOC_static := -static -s
MALLOC_musl :=
MALLOC_musl-static := -static -s
MALLOC_jemalloc := -s -l:libjemalloc_pic.a -lm
MALLOC_jemalloc-static := -static -DWITHOUT_MALLINFO $(MALLOC_jemalloc)
MALLOC_tcmalloc := -s -l:libtcmalloc_minimal.a -Wl,-u,MallocExtension_GetNumericProperty -lstdc++ -lm
MALLOC_tcmalloc-static := -static -DWITHOUT_MALLINFO $(MALLOC_tcmalloc)
MALLOC_VARIANTS := host static musl musl-static jemalloc jemalloc-static tcmalloc tcmalloc-static \
	$(GLIBCS:%=glibc-%)

glibc_flags = --sysroot=$(OLDEST_GLIBC) -B$(OLDEST_GLIBC)/usr/lib64 -L$(OLDEST_GLIBC)/lib64 \
	-Wl,--dynamic-linker=$(1)/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath=$(1)
$(foreach name,$(GLIBCS),\
	$(eval MALLOC_glibc-$(name) := $(call glibc_flags,$(CURDIR)/.toolchains/glibc/$(name)/lib64)))

.PHONY: glibc-toolchains
toolchains: glibc-toolchains
test-programs: $(MALLOC_CORPUS:%=$(BUILD)/corpus/malloc/host/%)

glibc-toolchains: packages
	$(Q)scripts/glibc-toolchains

# Never with sanitizers, which have an allocator of their own.
define malloc_corpus_rule
$$(BUILD)/corpus/malloc/$(1)/%: corpus/malloc/%.c
	$$(call say,CC,$$@)
	$$(Q)mkdir -p $$(@D)
	$$(Q)$(if $(filter musl%,$(1)),musl-gcc,$$(CC)) -std=gnu11 -D_GNU_SOURCE -pthread -O1 -g \
		-fno-builtin $$(WARNINGS) -o $$@ $$< $$(MALLOC_$(1))
endef
$(foreach variant,$(MALLOC_VARIANTS),$(eval $(call malloc_corpus_rule,$(variant))))
