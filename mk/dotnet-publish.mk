# C# programs as `dotnet publish` ships them, each into build/dotnet/published/FORM.

PUBLISHED := build/dotnet/published

# $(call contained,SYSTEM,MAJOR). A restore heeds only the plural property.
contained = -r $(1)-x64 --self-contained -f net$(2).0 -p:TargetFrameworks=net$(2).0

# $(call composite,MAJOR): the app's own code in a ReadyToRun composite image, on a shared runtime.
composite = -r linux-x64 --no-self-contained -f net$(1).0 -p:TargetFrameworks=net$(1).0 \
	-p:PublishReadyToRun=true -p:PublishReadyToRunComposite=true

# $(call aot,MAJOR): NativeAOT, which leaves a stripped executable and its .dbg.
aot = $(call contained,linux,$(1)) -p:PublishAot=true -p:CppCompilerAndLinker=gcc

publish-self-contained := $(call contained,linux,9)
publish-single-file := $(call contained,linux,10) -p:PublishSingleFile=true
publish-compressed := $(call contained,linux,8) -p:PublishSingleFile=true \
	-p:EnableCompressionInSingleFile=true
publish-self-contained-6 := $(call contained,linux,6)
publish-single-file-7 := $(call contained,linux,7) -p:PublishSingleFile=true
publish-composite-8 := $(call composite,8)
publish-composite-10 := $(call composite,10)
publish-musl := $(call contained,linux-musl,10)
publish-aot-8 := $(call aot,8)
publish-aot-9 := $(call aot,9)
publish-aot-10 := $(call aot,10)
publish-aot-11 := $(call aot,10) -p:LaterPacks=11.0.0
publish-aot-service := $(call aot,10)
publish-aot-small := $(call aot,10) -p:OptimizationPreference=Size -p:StackTraceSupport=false \
	-p:UseSystemResourceKeys=true -p:StripSymbols=false
publish-aot-library := $(call aot,10) -p:OutputType=Library -p:NativeLib=Shared -p:UseAppHost=false

define publish
	$(call say,DOTNET,$@)
	$(Q)log=$$($(DOTNET) publish --disable-build-servers -v quiet -p:UseAppHost=true \
		-p:ArtifactsPath=$(abspath $(PUBLISHED))/.artifacts/$* $(publish-$*) -o $(@D) $< 2>&1) || \
		{ echo "$$log" >&2; exit 1; }
	$(Q)rm -rf $(PUBLISHED)/.artifacts/$*
	$(Q)touch $@
endef

$(PUBLISHED)/%/Corpus: corpus/dotnet/Corpus/Corpus.csproj Directory.Build.props \
		$(shell find corpus/dotnet/Corpus -name '*.cs')
	$(publish)

$(PUBLISHED)/%/Idle: corpus/dotnet/Idle/Idle.csproj Directory.Build.props \
		$(wildcard corpus/dotnet/Idle/*.cs)
	$(publish)

$(PUBLISHED)/%/Ahead: corpus/dotnet/Ahead/Ahead.csproj Directory.Build.props \
		$(wildcard corpus/dotnet/Ahead/*.cs)
	$(publish)

$(PUBLISHED)/%/Service: corpus/incidents/dotnet/Service.csproj Directory.Build.props \
		$(shell find corpus/incidents/dotnet -name '*.cs' -o -name '*.xml')
	$(publish)

$(PUBLISHED)/%/Ahead.so: corpus/dotnet/Ahead/Ahead.csproj Directory.Build.props \
		$(wildcard corpus/dotnet/Ahead/*.cs)
	$(publish)

# What lets the system's libstdc++ run on musl. It takes a name that libstdc++ asks for.
$(PUBLISHED)/musl-support/ld-linux-x86-64.so.2: corpus/dotnet/musl/glibc_shim.c
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)musl-gcc -D_GNU_SOURCE -O2 -shared -fPIC $(WARNINGS) -o $@ $<
	$(Q)for name in libstdc++.so.6 libgcc_s.so.1; do \
		ln -sf "$$($(CC) -print-file-name=$$name)" $(@D); done
