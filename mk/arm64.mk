# The processor that is built for, the cross build, and the guest in which tests run arm64 programs.

ARM64 := aarch64-linux-gnu
PKG_CONFIG ?= pkg-config

ifeq ($(CROSS),arm64)
SYSROOT := $(CURDIR)/.toolchains/arm64/sysroot
CC := $(ARM64)-gcc
CXX := $(ARM64)-g++
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(ARM64)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
SYSROOT_FLAGS := --sysroot=$(SYSROOT) -isystem $(SYSROOT)/usr/include/$(ARM64)
# Runs what was built.
EMULATOR := qemu-aarch64 -L $(SYSROOT)
DEB_ENVIRONMENT := SYSROOT=$(SYSROOT) dpkg-architecture -a arm64 -c

# Making an included file starts make again, so that pkg-config is asked with the libraries there.
include $(BUILD)/sysroot.mk
$(BUILD)/sysroot.mk: scripts/packages/build.txt scripts/packages/static.txt
	$(Q)scripts/install-packages cross
	$(Q)scripts/arm64-toolchains sysroot && test -d $(SYSROOT)
	$(Q)mkdir -p $(@D) && touch $@
else ifneq ($(CROSS),)
$(error CROSS can only be arm64)
else
# What tests run in the guest. A tuned build would take twice as long.
GUEST_MAKE = $(MAKE) CROSS=arm64 CC=$(ARM64)-gcc BUILD=build/guest CFLAGS=-O1

.PHONY: always
build/guest/%: always
	+$(Q)$(GUEST_MAKE) $@
guest-%: always
	+$(Q)$(GUEST_MAKE) $*
endif

PROCESSOR := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
IS_X86_64 := $(filter x86_64,$(PROCESSOR))
# On arm64 a char is unsigned and a product is added unrounded, and both builds must give one answer.
PROCESSOR_FLAGS := $(if $(IS_X86_64),-mpopcnt,-fsigned-char -ffp-contract=off)

.PHONY: arm64-toolchains arm64-soak-toolchains
toolchains: arm64-toolchains
soak-cli: arm64-soak-toolchains

arm64-toolchains: packages
	$(Q)scripts/arm64-toolchains

arm64-soak-toolchains:
	$(Q)scripts/arm64-toolchains java-11
