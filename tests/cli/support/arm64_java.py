"""The Java corpus in the arm64 guest, set up so that emulation costs little."""

from dataclasses import replace

from . import arm64, java
from .guest import Machine
from .programs import Program
from .project import Argument

# With one processor a JVM starts in less time, as none spins while it waits for the other.
_ALONE = ("-smp", "1")
PLAIN = replace(arm64.PLAIN, options=_ALONE)
SIGNING = replace(arm64.SIGNING, options=_ALONE)
# Otherwise qemu interrupts a thread only at a branch.
EXACT = replace(arm64.SIGNING, options=(*_ALONE, "-icount", "shift=4,sleep=off"))

SIGNED = "-XX:UseBranchProtection=standard"
C1, C2 = "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"
BATCH = "-Xbatch -XX:CompileCommand=quiet"
# Emulated compilers are slow, so they get only the methods of "stacks" and "constants".
FEW_METHODS = f"{BATCH} -XX:CompileCommand=compileonly,corpus.Stacks*::* " \
    "-XX:CompileCommand=compileonly,corpus.Constants::*se " \
    "-XX:CompileCommand=dontinline,corpus.Constants::* " \
    "-XX:CompileCommand=dontinline,corpus.Stacks::rest " \
    "-XX:CompileCommand=exclude,corpus.Stacks::shop"


def port(program: Program, machine: Machine = PLAIN) -> Program:
    """Its cores leave out the JVM's files, which the host has."""
    first, *rest = program.argv
    return arm64.port(replace(program, argv=[
        first, "-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpPrivateMappingsInCore",
        "-XX:-DumpSharedMappingsInCore", *rest]), machine)


def scenario(names: str, *arguments: Argument, jdk: str, collector: str = "G1", flags: str = "",
             machine: Machine = PLAIN) -> Program:
    return port(java.scenario(names, *arguments, jdk=jdk, collector=collector, flags=flags),
                machine)


def virtual_threads(jdk: str, flags: str) -> Program:
    """Half of the parked ones have been seen by a collection, and one more is running."""
    return scenario("stacks,virtual,collect,virtual,resume", jdk=jdk,
                    flags=f"{FEW_METHODS} {flags}", machine=SIGNING)
