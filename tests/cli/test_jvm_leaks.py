"""The JVM's leak shapes and collections, which a core and an hprof file must show alike."""

import pytest

from support import dump, heapscope, java

pytestmark = pytest.mark.slow

SESSION = "corpus.Leaks$Session"

# What is planted: the JDK, the shape, words of the explanation, and the culprits.
LEAKS = {
    "collection": ("17", "collection", "corpus.Leaks.SESSIONS", SESSION, "count"),
    "linked-list": ("25", "collection", "corpus.Leaks.HISTORY", SESSION, "count"),
    "linked-map": ("21", "collection", "corpus.Leaks.RECENT", SESSION, "count"),
    "thread-locals": ("21", "thread-locals", "corpus.Leaks.CONTEXT", SESSION, "count"),
    "executor-queue": ("25", "executor-queue", "corpus.Leaks.pool", SESSION, "count"),
    "also-soft": ("21", "executor-queue", "executor", SESSION, "count"),
    "scheduled": ("17", "executor-queue", "executor", SESSION, "count"),
    "stuck-tasks": ("21", "stuck-tasks", "corpus.Leaks.READY", SESSION, "count"),
    "timers": ("25", "timers", "java.util.Timer", SESSION, "count"),
    "unloadable-code": ("17", "unloadable-code", "corpus.Leaks.DRIVERS", "corpus.Loaders$Plugin",
                        "loaders"),
    "closed-loader": ("21", "unloadable-code", "closed", "corpus.Loaders$Plugin", None),
}


def both(*scenario, jdk):
    core = dump(java.scenario(*scenario, jdk=jdk), "hprof")
    return core, java.hprof(core)


@pytest.mark.parametrize("leak", LEAKS)
def test_leak_is_named(leak):
    jdk, shape, words, culprit, count = LEAKS[leak]
    for target in both("leak", leak, jdk=jdk):
        (suspect,) = heapscope.json("report", target)["suspects"]
        assert (suspect["shape"], suspect["type"], suspect["count"]) == \
            (shape, culprit, target.answers.get(count, 1))
        assert words in suspect["what"]
        assert count is None or suspect["retained"] > 19 << 20


def test_a_static_under_a_loader_of_the_programs_is_named():
    for target in both("leak", "loaded-static", jdk="21"):
        (suspect,) = heapscope.json("report", target)["suspects"]
        assert (suspect["shape"], suspect["count"]) == ("collection", target.answers["count"] * 240)
        assert "corpus.Loaders$Plugin.entries holds" in suspect["what"]


def test_of_two_like_statics_under_a_loader_the_large_one_is_named():
    for target in both("leak", "loaded-lists", jdk="21"):
        (suspect,) = heapscope.json("report", target)["suspects"]
        assert suspect["count"] == target.answers["leaked"]
        assert "corpus.Loaders$PluginLists.LEAK" in suspect["what"]
        assert "INNOCENT" not in suspect["what"]


def test_loaders_are_found_though_their_classes_have_no_instances():
    for target in both("leak", "unused-classes", jdk="21"):
        (suspect,) = heapscope.json("report", target)["suspects"]
        assert suspect["shape"] == "unloadable-code"
        assert 0 <= suspect["count"] - target.answers["count"] < 5  # the JDK's own
        assert "corpus.Leaks.DRIVERS" in suspect["what"]


def test_what_is_softly_held_is_no_leak():
    for target in both("leak", "soft-references", jdk="25"):
        report = heapscope.json("report", target)
        assert report["suspects"] == []
        assert "soft-references" in [row["shape"] for row in report["not_leaks"]]


@pytest.mark.parametrize("jdk", java.JDKS)
def test_collections_are_shown_by_their_entries(jdk):
    for target in both("containers", jdk=jdk):
        def show(address):
            return heapscope.json("object", target, address)

        def elements(static):
            (root,) = (node for node in heapscope.json("top", target, "--limit", 10000)["nodes"]
                       if node["type"] == f"corpus.Containers.{static}")
            return [row["value"] for row in show(root["children"][0]["address"])["elements"]]

        assert heapscope.json("report", target)["suspects"] == []
        keys, containers = elements("keys")[-target.answers["entries"]:], elements("all")
        assert len(containers) == target.answers["containers"]
        for shown in map(show, containers):
            found = [entry["key"] or entry["value"] for entry in shown["entries"]]
            ordered = any(word in shown["type"] for word in ("List", "Tree", "Deque", "Linked"))
            assert shown["count"] == len(keys), shown["type"]
            assert found == keys if ordered else sorted(found) == sorted(keys), shown["type"]
