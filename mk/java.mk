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
	$(Q)$(JDK)/javac -J-XX:TieredStopAtLevel=1 --release 11 -g -Xlint:all -Werror \
		-XDstringConcat=inline -d $(@:.jar=) $^
	$(Q)$(JDK)/jar --create --file $@ -C $(@:.jar=) .

# The incidents are laid out like a deployed service: its jar, lib/ and a web application.
INCIDENT_JARS := $(patsubst %,/usr/share/java/%.jar,asm caffeine commons-dbcp2 \
	commons-logging commons-pool2 gson guava h2 HikariCP jackson-annotations jackson-core \
	jackson-databind log4j-api log4j-core logback-classic logback-core metrics-core \
	netty-buffer netty-codec netty-common netty-resolver netty-transport reactive-streams \
	rxjava slf4j-api spring3-aop spring3-beans spring3-context spring3-core spring3-expression \
	tomcat10-annotations-api tomcat10-embed-core zstd-jni)
# Without -XDignore.symbol.file, each use of sun.misc.Unsafe is a warning.
INCIDENT_JAVAC = $(JDK)/javac -J-XX:TieredStopAtLevel=1 -g -proc:none -XDignore.symbol.file \
	-source 11 -target 11 -Xlint:all,-classfile,-options,-path,-serial -Werror -cp '$(@D)/lib/*'

build/java/incidents/service.jar: $(wildcard corpus/incidents/java/*/*.java)
	$(call say,JAVAC,$@)
	$(Q)rm -rf $(@D) && mkdir -p $(@D)/lib && ln -s $(INCIDENT_JARS) $(@D)/lib
	$(Q)$(INCIDENT_JAVAC) -d $(@D)/webapp/WEB-INF/classes $(filter corpus/incidents/java/webapp/%,$^)
	$(Q)$(INCIDENT_JAVAC) -d $(@:.jar=) $(filter-out corpus/incidents/java/webapp/%,$^)
	$(Q)$(JDK)/jar --create --file $@ -C $(@:.jar=) .

LIBRARY_JARS := $(INCIDENT_JARS) $(patsubst %,/usr/share/java/%.jar,disruptor ehcache-core \
	jetty9-http jetty9-io jetty9-server jetty9-util servlet-api)

build/java/libraries/cases.jar: $(wildcard corpus/libraries/java/*/*.java)
	$(call say,JAVAC,$@)
	$(Q)rm -rf $(@D) && mkdir -p $(@D)/lib && ln -s $(LIBRARY_JARS) $(@D)/lib
	$(Q)$(INCIDENT_JAVAC) -d $(@:.jar=) $^
	$(Q)$(JDK)/jar --create --file $@ -C $(@:.jar=) .

HANG_JARS := $(patsubst %,/usr/share/java/%.jar,commons-pool2 guava h2 HikariCP jetty9-util \
	netty-buffer netty-common netty-resolver netty-transport slf4j-api tomcat10-embed-core)

build/java/hangs/cases.jar: $(wildcard corpus/hangs/java/*.java)
	$(call say,JAVAC,$@)
	$(Q)rm -rf $(@D) && mkdir -p $(@D)/lib && ln -s $(HANG_JARS) $(@D)/lib
	$(Q)$(INCIDENT_JAVAC) -Xlint:-auxiliaryclass -d $(@:.jar=) $^
	$(Q)$(JDK)/jar --create --file $@ -C $(@:.jar=) .

build/java/visualvm/Retained.class: tests/oracle/visualvm/Retained.java
	$(call say,JAVAC,$@)
	$(Q)$(JDK)/javac -cp $(VISUALVM_HEAP) -d $(@D) $<
	$(Q)ln -sf $(VISUALVM_HEAP) $(@D)/heap.jar

lint-java: lint-packages
	$(Q)log=$$(checkstyle -c corpus/java/checkstyle.xml $(JAVA_SOURCES) 2>&1) || \
		{ echo "$$log" >&2; exit 1; }
