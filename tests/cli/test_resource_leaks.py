"""Leaks of threads, open files and generated code, which cost little in the managed heap."""

import pytest

from support import dotnet, heapscope, java, live, native, settle, start, take
from support.marks import on_runtimes

PATIENT = ["--max-pause", 1000 * live.PATIENCE]
SHAPES = {"threads", "open-files", "generated-code"}


def findings(*target, **options):
    suspects = heapscope.json("report", *target, **options)["suspects"]
    return {suspect["shape"]: suspect for suspect in suspects if suspect["shape"] in SHAPES}


def running(process, *more, **options):
    settle(process)
    return findings("-p", process.pid, *PATIENT, *more, **options)


def check(suspect, count, *words, site=None):
    """Any process has a few files and classes beside the planted ones."""
    assert count <= suspect["count"] <= count * 1.1
    assert suspect["confidence"] == "likely"
    said = " ".join([suspect["what"], *suspect["evidence"], suspect["fix"]])
    for word in words:
        assert word in said
    if site:
        assert site in [made["method"] for made in suspect["sites"]]


@pytest.mark.parametrize("jdk", [pytest.param(jdk, marks=() if jdk == "21" else pytest.mark.soak)
                                 for jdk in java.JDKS])
def test_what_a_java_programs_collections_hold(jdk, scratch):
    with start(java.scenario("resource", "sessions+journals+classes", jdk=jdk)) as process:
        found = running(process, "--fail-over", "8M", status=heapscope.OVER_LIMIT)
        java.jcmd(process, "GC.heap_dump", scratch / "heap.hprof")
    planted = process.answers
    check(found["threads"], planted["threads"], site="corpus.Resources$Session.<init>")
    check(found["open-files"], planted["files"], site="corpus.Resources.openJournal")
    check(found["generated-code"], planted["classes"], "LambdaMetafactory", "metaspace",
          site="corpus.Resources.compileRule")
    assert found["threads"]["native"] > planted["threads"] * 16384
    for each in (found, findings(scratch / "heap.hprof")):
        assert "420 java.util.concurrent.ThreadPoolExecutor" in each["threads"]["what"]
        assert each["threads"]["owner"] == "corpus.Resources.SESSIONS"
        assert "Resources$$Lambda" in each["generated-code"]["what"]
    assert found["open-files"]["owner"] == "corpus.Resources.JOURNALS"


def test_timers_and_streams_that_were_dropped(scratch):
    with start(java.scenario("resource", "timers+dropped")) as process:
        found = running(process)
        core = take(process, scratch / "core", "gcore")
    for each in (found, findings(core)):
        check(each["threads"], process.answers["threads"], "java.util.Timer", "cancel()",
              "No collection", site="corpus.Resources.remind")
        check(each["open-files"], process.answers["files"], "dropped without being closed",
              site="corpus.Resources.peek")


def test_own_threads_and_sockets_that_the_peer_closed():
    with start(java.scenario("resource", "shippers+close-wait")) as process:
        found = running(process)
    check(found["threads"], process.answers["threads"], "Resources$Shipper.run",
          site="corpus.Resources$Shipper.<init>")
    check(found["open-files"], process.answers["files"] - 1, "599 are in CLOSE_WAIT",
          "Resources.CONNECTIONS")


def test_tasks_that_never_end_in_a_pool_without_a_limit():
    with start(java.scenario("resource", "stuck")) as process:
        check(running(process)["threads"], process.answers["threads"], "without a limit",
              "Resources.awaitReply")


@pytest.mark.parametrize("program", [
    lambda: java.scenario("resource", "pools+connections"),
    lambda: dotnet.scenario("resources", "pools", "closed"),
    lambda: native.program("resident", "pool=450", "open=100"),
], ids=["java", "dotnet", "c"])
def test_large_pools_and_connections_in_use_are_no_finding(program):
    with start(program()) as process:
        assert running(process) == {}
        assert heapscope.json("native", "-p", process.pid, *PATIENT)["threads"] > 440


@on_runtimes("10")
def test_what_a_dotnet_programs_collections_hold(runtime, scratch):
    with start(dotnet.scenario("resources", "subscribers", "journals", "copies",
                               runtime=runtime)) as process:
        found = running(process)
        core = take(process, scratch / "core")
    planted = process.answers
    for each in (found, findings(core)):
        check(each["threads"], planted["threads"], "Subscriber.Deliver",
              "Corpus.Resources.Subscribers", site="Corpus.Resources+Subscriber..ctor")
        check(each["open-files"], planted["files"], "Corpus.Resources.Journals",
              site="Corpus.Resources.OpenJournal")
        check(each["generated-code"], planted["copies"], "Assembly.Load(byte[])", "loader heaps",
              site="Corpus.Resources.LoadPlugin")
        assert each["generated-code"]["native"] > 1 << 20


@on_runtimes("10")
def test_what_a_dotnet_program_dropped(runtime):
    with start(dotnet.scenario("resources", "pollers", "dropped", "emitted",
                               runtime=runtime)) as process:
        found = running(process)
    planted = process.answers
    check(found["threads"], planted["threads"], "a lambda in Corpus.Resources.Poll",
          site="Corpus.Resources.Poll")
    check(found["open-files"], planted["files"], "600 were dropped")
    check(found["generated-code"], planted["assemblies"], site="Corpus.Resources.Emit")


def test_a_c_programs_threads_and_files():
    with start(native.program("resident", "threads=450", "open=1000")) as process:
        found = running(process)
    check(found["threads"], 450, "run heartbeat")
    check(found["open-files"], 1000, "One file is open 1,000 times")
