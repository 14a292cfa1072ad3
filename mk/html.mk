# The HTML page, whose markup, style and script html.c embeds.

PAGE_SCRIPTS := $(wildcard formats/html/*.js)

$(BUILD)/obj/formats/html/html.o: $(PAGE_SCRIPTS) formats/html/page.html formats/html/page.css

.PHONY: lint-script

lint: lint-script

# Debian's tools find their modules by NODE_PATH when the node on the PATH is another.
lint-script: lint-packages
	$(Q)NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE_SCRIPTS)
	$(Q)NODE_PATH=/usr/share/nodejs tsc --allowJs --checkJs --noEmit --strict --target es2020 \
		--typeRoots formats/html $(PAGE_SCRIPTS)
