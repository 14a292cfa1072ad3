"""--plugin, with the example of the docs."""

import shlex

import pytest

from support import ROOT, heapscope, tool
from support.project import output

EXAMPLE = (ROOT / "docs/example-plugin.c").read_text()


def build(source, path):
    path.with_suffix(".c").write_text(source)
    output(tool("cc"), "-shared", "-fPIC", "-Wall", "-Werror", "-I", ROOT, "-o", path,
           path.with_suffix(".c"))
    return path


@pytest.fixture(scope="module")
def example(module_scratch):
    return build(EXAMPLE, module_scratch / "example.so")


def test_its_command(example, one_basics):
    dog = heapscope.json("object", one_basics, one_basics.answers["fields"]["address"])
    [legs] = [field["value"] for field in dog["fields"] if field["name"] == "Legs"]
    answer = heapscope.json("sum", one_basics, dog["type"], "Legs", "--all", "--plugin", example)
    assert (answer["objects"], answer["sum"]) == (1, legs)
    assert "--all" in heapscope.text("--plugin=example.so", "sum", "--help", cwd=example.parent)


def test_its_shape(example, one_basics):
    report = heapscope.json("--plugin", example, one_basics, "--min-suspect", "100K")
    [suspect] = [row for row in report["suspects"] if row["shape"] == "open-sessions"]
    assert suspect["count"] == one_basics.answers["roots"]["sessions"]
    heapscope.run(*shlex.split(suspect["next"])[1:])


@pytest.mark.parametrize("name", ["heap", "target", "graph", "session", "runtime"])
def test_the_header_keeps_the_insides_to_itself(name, scratch):
    with pytest.raises(AssertionError, match="incomplete type"):
        build(f"{EXAMPLE}\nint size = sizeof(struct {name});", scratch / "prying.so")


@pytest.mark.parametrize("old, new, message", [
    ("HEAPSCOPE_PLUGIN;", "", "not a heapscope plugin"),
    ("HEAPSCOPE_PLUGIN;", 'const struct plugin heapscope_plugin = { "0.0.1", PLUGIN_INTERFACE };',
     "built for another heapscope (0.0.1)"),
    ("HEAPSCOPE_PLUGIN;", "const struct plugin heapscope_plugin = { HEAPSCOPE_VERSION, 1 };",
     "built for another heapscope"),
    ('.name = "sum"', '.name = "types"', "that name already exists"),
])
def test_a_wrong_plugin_is_refused(old, new, message, one_basics, scratch):
    plugin = build(EXAMPLE.replace(old, new), scratch / "wrong.so")
    assert message in heapscope.run("types", one_basics, "--plugin", plugin, status=1).stderr
