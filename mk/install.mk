# Installing, and the two ways to ship: a Debian package and one static binary.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
VERSION := $(shell sed -n 's/.*HEAPSCOPE_VERSION "\(.*\)"/\1/p' inspector/cli/version.h)

# The headers that a plugin can use.
PLUGIN_HEADERS = $(filter %.h,$(shell $(CC) -I. -MM inspector/cli/plugin.h))
DOCS := README.md CHANGELOG.md LICENSE $(wildcard docs/*)
GENERATED := $(addprefix $(BUILD)/describe.,man bash zsh)

# Each installed file, as MODE:SOURCE:DESTINATION, with the destination under $(PREFIX).
INSTALLED = 755:$(BUILD)/heapscope:bin/heapscope \
	644:$(BUILD)/describe.man:share/man/man1/heapscope.1 \
	644:$(BUILD)/describe.bash:share/bash-completion/completions/heapscope \
	644:$(BUILD)/describe.zsh:share/zsh/$(ZSH_FUNCTIONS)/_heapscope \
	$(if $(IS_X86_64),644:runtime/tenure.h:include/tenure.h) \
	$(foreach file,$(PLUGIN_HEADERS),644:$(file):include/heapscope/$(file)) \
	$(foreach file,$(DOCS),644:$(file):share/doc/heapscope/$(file))
ZSH_FUNCTIONS ?= site-functions
SONAME = libtenure.so.$(TN_ABI)
PKG_CONFIG_FILES := $(if $(IS_X86_64),tenure.pc) heapscope-plugin.pc

# Outside /usr the loader may not know the folder, so programs are told where the library is.
comma := ,
RPATH = $(if $(filter /usr,$(PREFIX)),,-Wl$(comma)-rpath$(comma)$(LIBDIR))

.PHONY: install uninstall deb static

all: $(GENERATED)

$(BUILD)/describe: $(BUILD)/obj/packaging/describe.o $(CORE_OBJECTS)
	$(call say,LD,$@)
	$(Q)$(CC) $(HS_LDFLAGS) -o $@ $^ $(HS_LIBS)

$(GENERATED): $(BUILD)/describe.%: $(BUILD)/describe
	$(call say,GEN,$@)
	$(Q)$(EMULATOR) $< $* >$@

install: all ## install under PREFIX (/usr/local), staged under DESTDIR if that is set
	$(call say,INSTALL,"$(DESTDIR)$(PREFIX)")
	$(Q)set -e; for entry in $(INSTALLED); do \
		files=$${entry#*:}; \
		install -D -m $${entry%%:*} $${files%:*} "$(DESTDIR)$(PREFIX)/$${files#*:}"; \
	done
ifneq ($(IS_X86_64),)
	$(Q)install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(TN_STATIC) $(BUILD)/$(SONAME)
	$(Q)ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libtenure.so"
endif
	$(Q)set -e; for file in $(PKG_CONFIG_FILES); do \
		sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@RPATH@|$(RPATH)|; s|@VERSION@|$(VERSION)|' \
			packaging/$$file.in | install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/$$file"; \
	done

uninstall: ## remove what install put there
	$(Q)set -e; for entry in $(INSTALLED); do rm -f "$(DESTDIR)$(PREFIX)/$${entry##*:}"; done
	$(Q)rm -f $(foreach file,libtenure.a libtenure.so $(SONAME) $(PKG_CONFIG_FILES:%=pkgconfig/%),"$(DESTDIR)$(LIBDIR)/$(file)")
	$(Q)for folder in include share/doc; do \
		find "$(DESTDIR)$(PREFIX)/$$folder/heapscope" -type d -empty -delete 2>/dev/null || true; \
	done

# These two build in a new make, since this one asked pkg-config before the packages were there.
deb: ## make build/heapscope_*.deb
	$(Q)scripts/install-packages build deb
	$(Q)rm -rf $(BUILD)/deb
	$(Q)$(MAKE) install DESTDIR=$(BUILD)/deb PREFIX=/usr ZSH_FUNCTIONS=vendor-completions \
		LIBDIR=/usr/lib/$$($(CC) -print-multiarch)
	$(call say,DEB,$(BUILD)/heapscope_$(VERSION)_*.deb)
	$(Q)$(DEB_ENVIRONMENT) packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

static: ## make build/heapscope-static, which needs no other file
	$(Q)scripts/install-packages build static
	$(Q)$(MAKE) $(BUILD)/heapscope-static

# glibc warns of its name look-ups and dlopen(), which only plugins and the prompt's '~' would reach.
$(BUILD)/heapscope-static: $(OBJECTS)
	$(call say,LD,$@)
	$(Q)$(CC) $(HS_LDFLAGS) -static -s -Wl,--gc-sections -o $@ $^ -Wl,--start-group \
		$(shell $(PKG_CONFIG) --static --libs $(LIBRARIES)) -Wl,--end-group -lm

-include $(BUILD)/obj/packaging/describe.d
