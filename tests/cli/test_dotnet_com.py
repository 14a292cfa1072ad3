"""Objects that only COM wrappers hold, against the verdict of the runtime's own collector."""

import pytest

from support import dotnet, heapscope, start, take

PREFIX = "Corpus.ComObjects+"


@pytest.mark.parametrize("runtime", dotnet.MICROSOFT)
def test_a_wrapper_keeps_its_object_only_until_it_is_released(runtime, scratch):
    with start(dotnet.scenario("com-objects", runtime=runtime)) as process:
        core = take(process, scratch / "core")
        survivors = process.ask("collect")

    def counts(option):
        return {name: count for name, (count, _) in heapscope.histogram(core, option).items()
                if name in core.answers}

    def root(name):
        (path,) = heapscope.json("why", core, PREFIX + name)["paths"]
        return path["root"]

    assert counts("--live") == survivors
    assert counts("--dead") == {name: core.answers[name]
                                for name in (PREFIX + "Released", PREFIX + "ReleasedInBoth")}
    for name in ("Referenced", "ReferencedAgain", "ReleasedInOneOfTwo"):
        assert root(name) == {"kind": "handle", "name": "reference-counted handles", "roots": 1}
    assert root("Tracked")["conservative"]
