"""Managed frames and stack roots, against ClrMD and against what the programs planted."""

import re

import pytest

from support import dotnet, dump, elfcore, heapscope, settle, start, steps, take
from support.marks import on_runtimes

BUILDS = [(runtime, debug, {}) for runtime in dotnet.MICROSOFT for debug in (False, True)]
# Each runtime lays its frames out in its own way, but treats a debug build like the others do.
USUAL = [build for build in BUILDS if build[0] == "10" or not build[1]]
DEBUG = [build for build in BUILDS if build not in USUAL]
OPTIMIZED = [(runtime, False, {"DOTNET_TieredCompilation": "0"}) for runtime in dotnet.MICROSOFT]
CONDA = [(runtime, False, {}) for runtime in dotnet.CONDA]
ARM64 = [(runtime, False, {}) for runtime in dotnet.ARM64]
# Puts off the first collection, which a dump could otherwise catch moving objects.
ROOMY = {"DOTNET_GCgen0size": "0x10000000"}


def label(build):
    runtime, debug, env = build
    return f"{runtime}-{'debug' if debug else 'optimized' if env else 'release'}"


def soaks(builds):
    return [pytest.param(build, marks=pytest.mark.soak) for build in builds]


def program(build, name, *arguments):
    runtime, debug, env = build
    return dotnet.scenario(name, *arguments, runtime=runtime, debug=debug, env=ROOMY | env)


def clrmd_lists_roots_under_exceptions(build):
    """On .NET 10, Microsoft's debugging library crashes when asked for them."""
    return build[0] not in ("10", "conda-10", "arm64-10")


@pytest.fixture(scope="module", ids=label,
                params=USUAL + CONDA[:1] + soaks(DEBUG + OPTIMIZED + CONDA[1:] + ARM64))
def build(request):
    return request.param


@pytest.fixture(scope="module")
def blocked(build):
    return dump(program(build, "blocked-threads"), prepare=settle)


@pytest.fixture(scope="module")
def handlers(build):
    return dump(program(build, "blocked-handlers"), prepare=settle)


def managed(thread):
    """Without the stubs that the runtime compiles, which ClrMD lists only in some places."""
    return [frame for frame in thread["frames"] if frame["kind"] == "managed"
            and (frame["module"] or (frame["function"] or "").startswith("DynamicClass."))]


def plain(name):
    """Without generic arguments, which ClrMD spells in another way."""
    name = re.sub(r"`\d+|\[\[.*\]\]", "", name)
    while (shorter := re.sub(r"(?<=[\w>])<[^<>]*>", "", name)) != name:
        name = shorter
    return name


def our_frames(thread):
    return [(frame["sp"], None if frame["module"] is None else plain(frame["function"]))
            for frame in managed(thread)]


def their_frames(thread):
    return [(frame["sp"], frame["method"] and plain(frame["type"]) + "." + plain(frame["method"]))
            for frame in thread["frames"] if not (frame["method"] or "").startswith("IL_STUB_")]


def threads_of(core, *options, **more):
    return {t["tid"]: t for t in heapscope.json("stacks", core, *options, **more)["threads"]}


def objects(core, *options):
    """By address. Every type's name has one of these letters."""
    return {row["address"]: row for letter in "eo"
            for row in heapscope.json("objects", core, letter, *options)["objects"]}


def root_of(core, address):
    return heapscope.json("why", core, address)["paths"][0]["root"]


def check_frames(core):
    ours = threads_of(core, "--no-objects")
    theirs = dotnet.oracle("stacks", core)

    assert sum(len(thread["frames"]) for thread in theirs) > 30
    for thread in theirs:
        assert our_frames(ours[thread["tid"]]) == their_frames(thread)
        assert ours[thread["tid"]]["stopped"] is None


def test_frames_of_blocked_threads_equal_clrmd(blocked):
    check_frames(blocked)


@pytest.mark.slow
def test_frames_and_roots_on_arm64():
    """The soak has the other tests of this dump, and the other versions."""
    core = dump(program(ARM64[2], "blocked-threads"), prepare=settle)

    check_frames(core)
    check_planted(core)
    check_callees(core)
    assert heapscope.histogram(core) == heapscope.by_name(dotnet.oracle("histogram", core))


def test_frames_under_exceptions_equal_clrmd(handlers):
    check_frames(handlers)


def test_generic_and_dynamic_methods_are_named(blocked):
    names = {frame["function"] for thread in threads_of(blocked, "--no-objects").values()
             for frame in managed(thread)}

    assert "Corpus.Stacks.Blocked+Generic<System.__Canon>.Wait<System.Double>" in names
    assert "DynamicClass.Emitted" in names


def clrmd_misses(path):
    """It has no roots for the arrays behind thread statics, for what the runtime protects with a
    GCFrame (the arguments of Main and of reflection), or on .NET 11 for an exception in flight."""
    root, first = path["root"], path["steps"][0]["type"]
    return root["kind"] in ("thread-static", "runtime") or \
        root["name"].endswith(("InvokeWithManyArgs", "the runtime's native code")) or \
        first == "Corpus.Stacks.CarryingException"


def check_live_set(core):
    """Frozen objects are never collected, so they count as live; ClrMD does not count them."""
    ours = objects(core, "--live")
    theirs = set(dotnet.oracle("live-addresses", core))

    assert theirs <= set(ours)
    for address in set(ours) - theirs:
        if ours[address]["generation"] != "frozen":
            assert clrmd_misses(heapscope.json("why", core, address)["paths"][0]), ours[address]


def test_the_live_set_of_blocked_threads_equals_clrmd(blocked):
    check_live_set(blocked)


def check_planted(core):
    live = objects(core, "--live")

    assert [name for name, address in core.answers["live"].items() if address not in live] == []
    assert [name for name, address in core.answers["dead"].items() if address in live] == []
    assert [root for root in heapscope.json("roots", core)["roots"] if root["conservative"]] == []


def test_locals_are_live_and_a_stale_word_keeps_nothing(blocked):
    assert list(blocked.answers["dead"]) == ["DeadLocal"]
    check_planted(blocked)


def test_unwound_frames_keep_nothing_but_exceptions_in_flight_do(build, handlers):
    assert sum(name.endswith(".Cargo") for name in handlers.answers["live"]) == 6
    check_planted(handlers)
    if clrmd_lists_roots_under_exceptions(build):
        check_live_set(handlers)


@pytest.mark.parametrize("method", ["Sleep", "Interior", "InStruct", "HotLoop", "Callback"])
def test_a_root_is_named_by_its_method(blocked, method):
    root = root_of(blocked, blocked.answers["live"][method])

    assert (root["kind"], root["name"]) == ("stack", f"stack of Corpus.Stacks.Blocked.{method}")


def test_the_dump_alone_is_enough(build, blocked, tmp_path):
    """With none of the runtime's files, a cut record may cost exactness but never a live object."""
    alone = ("--sysroot", tmp_path)
    # On arm64, the createdump of .NET 8 leaves out some unwind information of the host's frames.
    status = heapscope.PARTIAL if build[0] == "arm64-8" else heapscope.COMPLETE
    ours = threads_of(blocked, "--no-objects")
    bare = threads_of(blocked, "--no-objects", *alone, status=status)

    assert {tid: our_frames(t) for tid, t in bare.items()} == \
        {tid: our_frames(t) for tid, t in ours.items()}
    assert set(objects(blocked, "--live")) <= set(objects(blocked, "--live", *alone))


def test_a_damaged_frame_costs_exactness_but_no_live_object(tmp_path):
    """Everything beyond a return address that leads nowhere is scanned, and labelled."""
    core = dump(program(BUILDS[0], "blocked-threads"), prepare=settle)
    frame = next(f for t in threads_of(core, "--no-objects").values() for f in managed(t)
                 if f["function"] == "Corpus.Stacks.Blocked.InStruct")
    damaged = core.copy(tmp_path / "core")
    elfcore.poke(damaged, int(frame["sp"], 16) - 8, 0x1234)
    root = root_of(damaged, core.answers["live"]["InStruct"])

    assert root["kind"] == "stack" and root["name"].endswith("(conservative)")
    assert set(objects(core, "--live")) <= set(objects(damaged, "--live"))
    assert core.answers["dead"]["DeadLocal"] not in objects(damaged, "--live")
    damaged.unlink()


def check_busy_frames(core, count, **options):
    """ClrMD loses the frames of a thread in a stub, up to its next transition; never later ones."""
    ours = threads_of(core, "--no-objects", **options)

    for thread in dotnet.oracle("stacks", core):
        mine, theirs = our_frames(ours[thread["tid"]]), their_frames(thread)
        if ours[thread["tid"]]["frames"][0] in managed(ours[thread["tid"]]):
            assert mine == theirs
        assert mine[len(mine) - len(theirs):] == theirs
    assert count == sum(any(name == "Corpus.Stacks.Busy.Repeat" for _, name in our_frames(thread))
                        for thread in ours.values())


def busy_program(build):
    throw = ["throw"] if clrmd_lists_roots_under_exceptions(build) else []
    return program(build, "busy-threads", *throw)


def check_busy_dump(core):
    ours = objects(core, "--live")
    theirs = set(dotnet.oracle("live-addresses-running", core))

    check_busy_frames(core, core.answers["threads"])
    assert theirs <= set(ours)
    assert len(ours) <= 1.02 * len(theirs)
    assert sum(row["type"].endswith("+Anchor") for row in ours.values()) == core.answers["threads"]


def check_busy(build, rounds, path):
    for number in range(rounds):
        with start(busy_program(build)) as process:
            core = take(process, path / f"{number}.core")
        check_busy_dump(core)
        core.path.unlink()


@pytest.mark.parametrize("busy", USUAL, ids=label)
def test_busy_threads(busy, tmp_path):
    check_busy(busy, 1, tmp_path)


@pytest.mark.soak
@pytest.mark.parametrize("busy", BUILDS + OPTIMIZED + CONDA, ids=label)
def test_busy_threads_again_and_again(busy, tmp_path):
    check_busy(busy, 5, tmp_path)


@pytest.mark.soak
@pytest.mark.parametrize("busy", BUILDS[::2] + OPTIMIZED, ids=label)
def test_threads_that_are_being_stopped_for_a_collection(busy, tmp_path):
    for number in range(3):
        with start(program(busy, "busy-threads", "collect")) as process:
            core = take(process, tmp_path / f"{number}.core")
        check_busy_frames(core, core.answers["threads"],
                          status=(heapscope.COMPLETE, heapscope.PARTIAL))
        core.path.unlink()


@pytest.fixture(scope="module", ids=lambda build: build[0], params=soaks([
    ("arm64-8", False, dotnet.SERVER), ("arm64-9", False, {}),
    ("arm64-10", False, {"DOTNET_TieredCompilation": "0"}), ("arm64-11", False, {})]))
def stepped(request):
    return dump(busy_program(request.param), "stepped")


def test_busy_threads_on_arm64(stepped):
    check_busy_dump(stepped)
    assert heapscope.histogram(stepped) == heapscope.by_name(dotnet.oracle("histogram", stepped))


def test_each_instruction_on_arm64_has_the_callers_that_it_returns_to(stepped, scratch):
    count = 0
    anchored = {tid for tid, thread in threads_of(stepped, "--no-objects").items()
                if any(name == "Corpus.Stacks.Busy.Repeat" for _, name in our_frames(thread))}
    for step in steps.replay(stepped, scratch / "core"):
        thread = threads_of(scratch / "core", "--thread", step.tid)[step.tid]
        callers = [(int(f["address"], 16), int(f["sp"], 16)) for f in thread["frames"][1:]]
        count += 1

        assert callers[:len(step.callers)] == step.callers, thread["frames"][0]
        assert (step.tid in anchored) == any(
            held["type"].endswith("+Anchor") for frame in thread["frames"]
            for held in frame["roots"]), thread["frames"][0]
    assert count > 100 and len(anchored) == stepped.answers["threads"]


@pytest.mark.soak
@pytest.mark.parametrize("busy", [ARM64[0], ARM64[-1]], ids=label)
def test_threads_on_arm64_that_are_being_stopped_for_a_collection(busy):
    core = dump(program(busy, "busy-threads", "collect"), "kernel")

    check_busy_frames(core, core.answers["threads"], status=(heapscope.COMPLETE, heapscope.PARTIAL))


def test_like_threads_are_grouped():
    core = dump(dotnet.scenario("many-threads", 50), prepare=settle)
    groups = [thread["group"] for thread in threads_of(core).values()
              if any(name == "Corpus.Stacks.Blocked.Recurse" for _, name in our_frames(thread))]

    assert (len(groups), len(set(groups))) == (core.answers["threads"], core.answers["groups"])


@pytest.mark.parametrize("runtime", dotnet.MICROSOFT)
@pytest.mark.parametrize("how, culprit, call", [
    ("sleep", "Sleeper", "System.Threading.Thread.Sleep"),
    ("lock", "Locker", r"System.Threading.Monitor.\w*Enter"),
    ("spin", "Spinner", None),
])
def test_a_stuck_finalizer_is_named(runtime, how, culprit, call):
    core = dump(dotnet.scenario("stuck-finalizer", how, runtime=runtime),
                prepare=settle if call else None)
    state = heapscope.json("finalizers", core)

    assert state["running"] == f"Corpus.Stacks.Blocked+{culprit}"
    assert state["blocked"] is (True if call else None)
    assert re.fullmatch(call, state["waiting_in"]) if call else state["waiting_in"] is None


def test_a_backlog_names_the_finalizer_that_spins():
    core = dump(dotnet.scenario("stuck-finalizer", "spin"))
    (suspect,) = heapscope.json("report", core, "--min-suspect", "1M")["suspects"]

    assert (suspect["shape"], suspect["count"]) == ("finalizer-backlog", 100)
    assert "in the finalizer of Corpus.Stacks.Blocked+Spinner" in suspect["what"]


def test_an_idle_finalizer_is_not_blocked(blocked):
    state = heapscope.json("finalizers", blocked)

    assert (state["blocked"], state["running"]) == (False, None)


def check_callees(core):
    frame = next(f for t in threads_of(core, "--no-objects").values() for f in managed(t)
                 if f["function"] == "Corpus.Stacks.Blocked.Sleep")
    calls = [line for line in heapscope.text("dis", core, frame["address"]).splitlines()
             if re.search(" (call|jmp|blr|br) ", line)]

    # It has not come to the last call yet, so that one still leads to a stub.
    assert re.findall(r"Corpus\.Stacks\.Blocked\.(\w+)", "\n".join(calls)) == \
        ["Plant", "Park", "Use"]


def test_dis_names_the_methods_that_compiled_code_calls(blocked):
    check_callees(blocked)


@on_runtimes("8", "11")
def test_dis_names_methods_whose_calls_are_being_counted(runtime):
    """Tiered compilation begins to count after 100 quiet milliseconds; here it does at once."""
    check_callees(dump(program((runtime, False, {"DOTNET_TC_CallCountingDelayMs": "0"}),
                               "blocked-threads"), prepare=settle))


def short(name):
    return re.sub(r"^Corpus\.Stacks\.Awaits.", "", name)


@pytest.mark.parametrize("runtime, debug", [(r, False) for r in dotnet.MICROSOFT] + [("10", True)])
def test_suspended_async_methods_are_grouped_by_await(runtime, debug):
    core = dump(dotnet.scenario("awaits", runtime=runtime, debug=debug))
    planted = core.answers
    groups = {" < ".join(short(f["function"]) for f in g["frames"]): g
              for g in heapscope.json("stacks", core, "--async")["async"]}

    assert {stack: (group["count"], group["unreachable"]) for stack, group in groups.items()} == {
        "Query (await 1) < Handle (await 1)": (planted["queries"], 0),
        "Handle (await 2)": (planted["replies"], 0),
        "Work (await 1) < Batch (await 1)": (planted["workers"], 0),
        "Silent.ReadAsync (await 1) < System.IO.StreamReader.ReadBufferAsync (await 1) < "
        "System.IO.StreamReader.ReadLineAsyncInternal (await 1) < Read (await 1)":
            (planted["readers"], 0),
        "Produce (await 1) < Consume (await 1)": (1, 0),
        "Forgotten (await 1)": (0, planted["abandoned"]),
    }
    for stack in ("Query (await 1) < Handle (await 1)", "Handle (await 2)"):
        each = groups[stack]["retained"] / groups[stack]["count"]
        assert planted["buffer"] < each < planted["buffer"] + 600
