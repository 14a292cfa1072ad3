"""What only JDK 11 has. The other tests of the JVM run on it too."""

import pytest

from support import heapscope, java
from support.project import output

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("flags", [
    "-Xint", "-Xbatch -XX:TieredStopAtLevel=1",
    pytest.param("-Xcomp -XX:-TieredCompilation -XX:CompileOnly=corpus/Latches.hold",
                 marks=pytest.mark.soak)])
def test_a_biased_lock_is_held_only_if_a_frame_says_so(flags):
    core = java.core(java.scenario("latches", jdk="11", flags=flags))
    (holder,) = [thread["tid"] for thread in heapscope.json("stacks", core)["threads"]
                 if thread["name"] == "holder"]
    assert {lock["name"]: lock["owner"] for lock in heapscope.json("locks", core)["locks"]
            if "Latches" in (lock["name"] or "")} == \
        dict.fromkeys(core.answers["held"].split(), holder)


@pytest.mark.parametrize("jdk, collector", [
    ("11", "G1"), pytest.param("11", "Parallel", marks=pytest.mark.soak),
    pytest.param("17", "G1", marks=pytest.mark.soak)])
def test_survivors_whose_bias_was_revoked_are_no_fillers(jdk, collector):
    core = java.core(java.scenario("lost-ages", jdk=jdk, collector=collector,
                                   flags="-Xmn32m -XX:+UseBiasedLocking"))
    assert heapscope.histogram(core, "--live")["corpus.Ages$Once"][0] == core.answers["once"]
    assert heapscope.json("verify", core)["sound"]


def test_classes_and_strings_of_a_cds_archive(scratch):
    """conda-forge's build has no archive of its own."""
    archive = f"-XX:SharedArchiveFile={scratch}/classes.jsa"
    output(java.binary("11", "java"), "-Xshare:dump", "-Xms64m", "-Xmx64m", "-XX:+UseG1GC", archive,
           env={})
    core = java.core(java.scenario("basics", jdk="11", flags=f"-Xshare:on {archive}"))
    verified = heapscope.json("verify", core)
    assert verified["sound"] and not verified["warnings"]
    assert heapscope.histogram(core, "--gen", "closed archive")["java.lang.String"][0] > 1000
    rows = {row["value"]: row for row in heapscope.json("strings", core)["duplicates"]}
    assert rows["java.home"]["interned"] is True
