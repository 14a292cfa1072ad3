# Java programs. They are built for the oldest JDK that heapscope reads, and run on all.

JDK := .toolchains/java/17/bin
VISUALVM_HEAP := /usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar
JAVA_SOURCES := $(shell find corpus tests -name '*.java')

.PHONY: java-toolchains lint-java
toolchains: java-toolchains
lint: lint-java

java-toolchains: packages
	$(Q)scripts/java-toolchains

build/java/corpus.jar: $(wildcard corpus/java/corpus/*.java)
	$(call say,JAVAC,$@)
	$(Q)rm -rf $(@:.jar=)
	$(Q)$(JDK)/javac -J-XX:TieredStopAtLevel=1 -g -Xlint:all -Werror -XDstringConcat=inline \
		-d $(@:.jar=) $^
	$(Q)$(JDK)/jar --create --file $@ -C $(@:.jar=) .

build/java/visualvm/Retained.class: tests/oracle/visualvm/Retained.java
	$(call say,JAVAC,$@)
	$(Q)$(JDK)/javac -cp $(VISUALVM_HEAP) -d $(@D) $<
	$(Q)ln -sf $(VISUALVM_HEAP) $(@D)/heap.jar

lint-java: lint-packages
	$(Q)log=$$(checkstyle -c corpus/java/checkstyle.xml $(JAVA_SOURCES) 2>&1) || \
		{ echo "$$log" >&2; exit 1; }
