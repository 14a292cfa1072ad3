"""Apps that carry their own runtime, and dumps from systems unlike the analyst's."""

import shutil
import struct

import pytest

from support import Program, dotnet, dump, heapscope, published, start, take
from support.heapscope import NO_ANSWER

NOTE_OF_FILES = struct.pack("<I", 0x46494c45) + b"CORE\0"
FORMS = [("self-contained", "9"), ("single-file", "10"), ("compressed", "8")]


def check_roots(core, *options, answers=None):
    """The scenario "roots", with no warning that a file is missing."""
    answers = answers or core.answers
    document = heapscope.json("roots", core, *options)
    found = {(row["name"], row["retained"]) for row in document["roots"]}

    for root in (answers["cache"], *answers["generic"], *answers["thread_statics"]):
        assert (root["name"], root["retained"]) in found
    assert [name for name in heapscope.histogram(core, *options) if "!type_" in name] == []


def version_of(core):
    return heapscope.json("info", core)["runtime"]["version"]


@pytest.mark.parametrize("kind", ["full", "kernel"])
@pytest.mark.parametrize("form, major", FORMS)
def test_an_app_with_its_own_runtime(form, major, kind):
    core = dump(published.scenario(form, major, "roots"), kind)

    check_roots(core)
    assert version_of(core).startswith(f"{major}.0.")


@pytest.mark.parametrize("kind", ["heap", "kernel"])
def test_alpines_build(kind):
    core = dump(published.on_musl("basics"), kind)

    check_roots(core, answers=core.answers["roots"])
    assert version_of(core) == core.answers["version"]
    assert heapscope.by_name(core.answers["names"]).items() <= \
        heapscope.histogram(core, "--live").items()


@pytest.mark.parametrize("form, major", [("self-contained-6", 6), ("single-file-7", 7)])
def test_an_old_app_with_its_own_runtime_is_refused_by_name(form, major):
    core = dump(Program([published.executable(form, "Idle")], dotnet.NO_DIAGNOSTICS), "kernel")

    assert f".NET {major}.0." in heapscope.run("types", core, status=NO_ANSWER).stderr


def replace_bytes(path, old, new):
    data = path.read_bytes()
    assert old in data and len(old) == len(new)
    path.write_bytes(data.replace(old, new))


@pytest.mark.parametrize("kind", ["heap", "kernel"])
def test_a_core_that_lists_no_files(kind, scratch):
    core = dump(dotnet.scenario("roots"), kind)
    bare = core.copy(scratch / "core")
    replace_bytes(bare, NOTE_OF_FILES, b"none" + NOTE_OF_FILES[4:])

    check_roots(bare, answers=core.answers)
    assert heapscope.histogram(bare) == heapscope.histogram(core)


@pytest.mark.parametrize("runtime", dotnet.MICROSOFT + dotnet.CONDA)
def test_a_kernel_core_states_its_exact_version(runtime):
    core = dump(dotnet.scenario("roots", runtime=runtime), "kernel")
    (folder,) = dotnet.root(runtime).glob("shared/Microsoft.NETCore.App/*")

    assert version_of(core) == folder.name


def test_a_version_from_the_future_is_refused_though_its_structures_look_known(scratch):
    core = dump(dotnet.scenario("roots"))
    version = version_of(core)
    future = core.copy(scratch / "core")
    replace_bytes(future, version.encode(), f"42{version[2:]}".encode())

    assert f".NET 42{version[2:]} is not supported" in \
        heapscope.run("types", future, status=NO_ANSWER).stderr


@pytest.mark.parametrize("runtime", dotnet.MICROSOFT)
def test_a_rebuilt_assembly_is_told_from_the_loaded_one(runtime, scratch):
    """A kernel core has no byte of such a file, and the change moves nothing in it."""
    shutil.copytree(dotnet.assembly("Corpus").parent, scratch / "app")
    dll = scratch / "app/Corpus.dll"
    with start(dotnet.program(dll, "roots", runtime=runtime)) as process:
        core = take(process, scratch / "core", "kernel")
    named = heapscope.histogram(core)
    replace_bytes(dll, b"\0HandleItem\0", b"\0HandleIten\0")
    changed = heapscope.json("types", core)
    dll.unlink()
    missing = heapscope.json("types", core)
    placeholders = {name: size for name, size in heapscope.by_name(missing["types"]).items()
                    if name.startswith("Corpus.dll!type_")}

    assert named["Corpus.Session"] in placeholders.values()
    assert changed["types"] == missing["types"]
    assert [text for text in changed["warnings"] if str(dll) in text and "another build" in text]
    assert [text for text in missing["warnings"] if str(dll) in text]
