# `make` builds, `make test` tests, `make help` lists the rest. Each file in mk/ adds one job.
#
#   V=1         show the commands
#   WERROR=1    make warnings errors
#   SANITIZE=1  build with ASan and UBSan, into build/sanitize
#   CROSS=arm64 build for arm64 on x86-64, into build/arm64

BUILD ?= build$(if $(CROSS),/$(CROSS))$(if $(SANITIZE),/sanitize)
CFLAGS ?= -O2 -g

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory --no-builtin-rules

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' $(1) $(2))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
	-Wvla -Wwrite-strings -Wno-unused-parameter -Wno-missing-field-initializers \
	-Wno-format-nonliteral $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)

.DELETE_ON_ERROR:
.PHONY: all clean help

all: ## build everything that users install

include $(sort $(wildcard mk/*.mk))

clean: ## remove build/
	$(Q)rm -rf build

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' Makefile mk/*.mk | sort | expand -t 16
