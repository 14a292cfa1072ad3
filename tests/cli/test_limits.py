"""Programs that go past the limits of docs/supported.md."""

from support import dotnet, dump, heapscope, native
from support.heapscope import PARTIAL

MAX_FRAMES = 1 << 20


def test_a_stack_with_too_many_frames_says_so():
    core = dump(native.program("deep", MAX_FRAMES + 1000), "kernel")
    done = heapscope.run("stacks", core, status=PARTIAL)

    assert f"more than {MAX_FRAMES:,} frames" in done.stderr
    assert "descend" in done.stdout and len(done.stdout.splitlines()) < 100


def test_types_nested_too_deeply_only_lose_part_of_their_names():
    core = dump(dotnet.scenario("nesting"))

    assert heapscope.json("verify", core)["sound"]
    for address in core.answers["kept"]:
        assert "..." in heapscope.json("object", core, address)["type"]
        assert "Corpus.Nesting.Kept" in heapscope.text("why", core, address)
