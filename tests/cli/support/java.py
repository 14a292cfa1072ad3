"""JDKs, the Java corpus, and the JDK's own tools as oracles."""

import functools
import re
from pathlib import Path

from .cache import dump
from .dumps import KINDS, Dump
from .programs import Process, Program, settle
from .project import Argument, make, toolchain

JDKS = ["17", "21", "25"]
# It has no virtual threads, and conda-forge builds it without a CDS archive.
OLDEST_JDK = "11"
COLLECTORS = ["G1", "Parallel", "Serial"]
# JDK 21 has an older ZGC by default, and reserves 8 GiB for its mark stacks.
GENERATIONAL_Z = {"21": ["-XX:+ZGenerational", "-XX:ZMarkStackSpaceLimit=32m"]}
GENERATIONAL_SHENANDOAH = "-XX:ShenandoahGCMode=generational"
EAGER_SHENANDOAH = "-XX:+UnlockExperimentalVMOptions -XX:ShenandoahGCHeuristics=aggressive"

# gcore writes out all that the JVM reserves, and a killed JVM would leave its counters in /tmp.
SMALL = ["-Xms64m", "-Xmx64m", "-Xss256k", "-XX:ReservedCodeCacheSize=16m",
         "-XX:CompressedClassSpaceSize=16m",
         # Two thirds of a core would be the JDK's file of modules, which heapscope never reads.
         "-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpSharedMappingsInCore"]
QUIET = ["-XX:+PerfDisableSharedMem", "-XX:-UseDynamicNumberOfCompilerThreads"]

PRIMITIVES = dict(zip("ZBCSIJFD", "boolean byte char short int long float double".split()))

# Before JDK 19 the JVM fills holes with these.
PLAIN_FILLERS = {"int[]", "java.lang.Object"}
# What the Cleaner's thread cleaned last may stay in a dead variable, which is a conservative root.
LAST_CLEANED = {"jdk.internal.ref.CleanerImpl$PhantomCleanableRef",
                "java.lang.invoke.MethodHandleNatives$CallSiteContext"}

Histogram = dict[str, tuple[int, int]]


def binary(jdk: str, name: str) -> Path:
    return toolchain("java", jdk) / "bin" / name


def choose(collector: str, jdk: str) -> list[str]:
    return [f"-XX:+Use{collector}GC", *(GENERATIONAL_Z.get(jdk, []) if collector == "Z" else [])]


def scenario(names: str, *arguments: Argument, jdk: str = "21", collector: str = "G1",
             flags: str = "") -> Program:
    """Scenarios of corpus/java, separated by commas."""
    binary("17", "javac")
    jar = make("build/java/corpus.jar")
    return Program([binary(jdk, "java"), *SMALL, *QUIET, *choose(collector, jdk), *flags.split(),
                    "-cp", jar, "corpus.Main", names, *arguments], {"MALLOC_ARENA_MAX": "1"})


def jcmd(process: Process, *command: Argument) -> str:
    java = Path(str(process.program.argv[0]))
    return process.run(java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-m",
                       "jdk.jcmd/sun.tools.jcmd.JCmd", process.pid, *command)


def core_kind(program: Program) -> str:
    """gcore would write out the address space that ZGC reserves, which is gigabytes."""
    return "snapshot" if "-XX:+UseZGC" in program.argv else "gcore"


def _witnessed(commands: dict[str, list[str]], process: Process, path: Path) -> None:
    """The core comes first: jcmd fills the allocation buffers, which would hide them from tests."""
    jcmd(process, "VM.version")
    settle(process)
    KINDS[core_kind(process.program)](process, path)
    for suffix, command in commands.items():
        beside = path.with_suffix(suffix)
        if suffix == ".hprof":
            jcmd(process, *command, beside)
        else:
            beside.write_text(jcmd(process, *command))
    Path(f"/tmp/.java_pid{process.pid}").unlink(missing_ok=True)


KINDS["hprof"] = functools.partial(_witnessed, {".hprof": ["GC.heap_dump"]})
KINDS["hprof-all"] = functools.partial(_witnessed, {".hprof": ["GC.heap_dump", "-all"]})
KINDS["histogram"] = functools.partial(_witnessed, {".live": ["GC.class_histogram"]})
KINDS["jcmd"] = functools.partial(_witnessed, {".all": ["GC.class_histogram", "-all"],
                                               ".live": ["GC.class_histogram"],
                                               ".hprof": ["GC.heap_dump"]})


def core(program: Program) -> Dump:
    """A core of a program that has come to rest."""
    return dump(program, core_kind(program), prepare=settle)


def hprof(beside: Dump) -> Dump:
    """The hprof file that was taken after a core of the kind "hprof", "hprof-all" or "jcmd"."""
    return Dump(beside.path.with_suffix(".hprof"), beside.answers, beside.pid, beside.lease)


def source_name(name: str) -> str:
    element = name.lstrip("[")
    dimensions = len(name) - len(element)
    return (PRIMITIVES.get(element, element[1:-1]) if dimensions else element) + "[]" * dimensions


def histogram(text: str) -> Histogram:
    """What jcmd or jhsdb printed, without the fillers that have classes of their own."""
    totals: Histogram = {}
    for count, size, spelled in re.findall(r"^ *\d+:\s+(\d+)\s+(\d+)\s+(\S+)", text, re.MULTILINE):
        name = source_name(spelled).replace("+0x", "/0x")
        if "jdk.internal.vm.Filler" not in name:
            before = totals.get(name, (0, 0))
            totals[name] = (before[0] + int(count), before[1] + int(size))
    assert totals, f"no histogram in:\n{text}"
    return totals


def jhsdb_command(of: Dump) -> list[Argument]:
    """For a core of JDK 17. conda-forge's jhsdb 21 and 25 fail on the first object of theirs."""
    return [binary("17", "jhsdb"), "jmap", "--histo", "--exe", binary("17", "java"), "--core", of]
