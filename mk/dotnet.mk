# C# programs. Every NAME.csproj under corpus/ or tests/ is built into build/dotnet/NAME, and on
# request without optimisation into build/dotnet/debug/NAME. Tests ask for what they need.

DOTNET := DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 \
	DOTNET_GENERATE_ASPNET_CERTIFICATE=false .toolchains/dotnet/sdk/dotnet
DOTNET_PROJECTS := $(shell find corpus tests -name '*.csproj')

.PHONY: dotnet-toolchains
toolchains: dotnet-toolchains

dotnet-toolchains: packages
	$(Q)scripts/dotnet-toolchains

# $(call dotnet_program,PROJECT,FOLDER,CONFIGURATION)
define dotnet_program
$(2)/$(basename $(notdir $(1))).dll: $(1) Directory.Build.props $(shell find $(dir $(1)) -name '*.cs')
	$$(call say,DOTNET,$$@)
	$$(Q)log=$$$$($$(DOTNET) build --disable-build-servers -v quiet -c $(3) -o $$(@D) $$< 2>&1) || \
		{ echo "$$$$log" >&2; exit 1; }
	$$(Q)touch $$@
endef

$(foreach project,$(DOTNET_PROJECTS),$(foreach name,$(basename $(notdir $(project))), \
	$(eval $(call dotnet_program,$(project),build/dotnet/$(name),Release)) \
	$(eval $(call dotnet_program,$(project),build/dotnet/debug/$(name),Debug))))

build/dotnet/step: corpus/dotnet/host/step.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D) && aarch64-linux-gnu-gcc -D_GNU_SOURCE -O2 -o $@ $<
