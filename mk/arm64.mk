# The processor that is built for, the cross build, and the guest in which tests run arm64 programs.

ARM64 := aarch64-linux-gnu
PKG_CONFIG ?= pkg-config

ifeq ($(CROSS),arm64)
SYSROOT := $(CURDIR)/.toolchains/arm64/sysroot
override CC := $(ARM64)-gcc
override CXX := $(ARM64)-g++
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(ARM64)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
SYSROOT_FLAGS := --sysroot=$(SYSROOT)
# Runs what was built.
EMULATOR := qemu-aarch64 -L $(SYSROOT)

# Making an included file starts make again, so that pkg-config is asked with the libraries there.
include $(BUILD)/sysroot.mk
$(BUILD)/sysroot.mk: scripts/packages/build.txt scripts/packages/static.txt
	$(Q)scripts/install-packages cross
	$(Q)scripts/arm64-toolchains sysroot && test -d $(SYSROOT)
	$(Q)mkdir -p $(@D) && touch $@
else ifneq ($(CROSS),)
$(error CROSS can only be arm64)
else
.PHONY: always
build/arm64/%: always
	$(Q)$(MAKE) CROSS=arm64 $@
endif

PROCESSOR := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
PROCESSOR_FLAGS := $(if $(filter x86_64,$(PROCESSOR)),-mpopcnt)

.PHONY: arm64-toolchains
toolchains: arm64-toolchains

arm64-toolchains: packages
	$(Q)scripts/arm64-toolchains
