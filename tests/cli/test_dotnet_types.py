"""Counts and bytes by type, against ClrMD and against what the program planted."""

import pytest

from support import BUILD, ROOT, dotnet, dump, heapscope
from support.marks import on_runtimes


def clrmd_histogram(core, command="histogram"):
    return heapscope.by_name(dotnet.oracle(command, core))


def test_histogram_equals_clrmd(every_basics):
    expected = clrmd_histogram(every_basics)
    document = heapscope.json("types", every_basics)

    assert heapscope.by_name(document["types"]) == expected
    assert document["objects"] == sum(count for count, _ in expected.values())
    assert document["bytes"] == sum(size for _, size in expected.values())


@on_runtimes("8", "10")
@pytest.mark.parametrize("collector", [dotnet.WORKSTATION, dotnet.SERVER],
                         ids=["workstation", "server"])
def test_histogram_of_a_web_app_equals_clrmd(runtime, collector):
    env = collector | dotnet.NO_BACKGROUND_GC
    core = dump(dotnet.web("leak", 200, runtime=runtime, env=env))

    assert heapscope.histogram(core) == clrmd_histogram(core)


def test_histogram_of_msbuild_at_work_equals_clrmd():
    home = BUILD / "msbuild"
    home.mkdir(parents=True, exist_ok=True)
    msbuild = max(dotnet.root("sdk").glob("sdk/10.*/MSBuild.dll"))
    env = {"HOME": str(home), "TMPDIR": str(home), "PATH": "/usr/bin:/bin",
           "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"} | dotnet.NO_BACKGROUND_GC
    core = dump(dotnet.program(msbuild, ROOT / "corpus/dotnet/MSBuild/Work.proj", "-t:Wait",
                               "-nodeReuse:false", runtime="sdk", env=env))
    ours, theirs = heapscope.histogram(core), clrmd_histogram(core)
    # ClrMD leaves a name in reflection's spelling when it cannot parse it.
    unparsed = [theirs.pop(name) for name in list(theirs) if "`" in name]

    assert sum(count for count, _ in theirs.values()) > 100_000
    assert {name: ours.pop(name, None) for name in theirs} == theirs
    assert sorted(ours.values()) == sorted(unparsed)


def test_nothing_that_clrmd_finds_live_is_garbage(every_basics):
    live = heapscope.histogram(every_basics, "--live")
    lost = {name: count for name, (count, _) in clrmd_histogram(every_basics, "live").items()
            if live.get(name, (0, 0))[0] < count}

    assert not lost


def test_hard_names_have_their_planted_counts(every_basics):
    live = heapscope.histogram(every_basics, "--live")
    planted = heapscope.by_name(every_basics.answers["names"])

    assert {name: live.get(name) for name in planted} == planted


def test_live_and_dead_split_the_heap(basics):
    whole, live, dead = (heapscope.json("types", basics, *only)["types"]
                         for only in ([], ["--live"], ["--dead"]))

    assert heapscope.by_name(live + dead) == heapscope.by_name(whole)


def test_garbage_is_dead(every_basics):
    dead = heapscope.histogram(every_basics, "--dead")

    assert dead["Corpus.Litter"][0] == every_basics.answers["spaces"]["litter_count"]
    assert dead["Corpus.WeakItem"][0] == 1
    assert dead["Corpus.OrphanValue"][0] == 1


def test_a_generation_holds_its_own(every_basics):
    aged = every_basics.answers["spaces"]["aged"]

    for generation in range(3):
        names = heapscope.histogram(every_basics, "--gen", generation)
        for planted in aged:
            assert (planted["type"] in names) == (planted["age"] == generation)


def test_rows_come_largest_first_and_limit_keeps_the_totals(one_basics):
    whole = heapscope.json("types", one_basics)
    top = heapscope.json("types", one_basics, "--limit", 3)
    sizes = [row["bytes"] for row in whole["types"]]

    assert sizes == sorted(sizes, reverse=True)
    assert top["types"] == whole["types"][:3]
    assert (top["objects"], top["bytes"]) == (whole["objects"], whole["bytes"])
