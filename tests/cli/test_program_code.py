"""Which code is the program's own, and where it adds to its collections and removes from them."""

import os
import re
import shutil

import pytest

from support import (ROOT, Program, dotnet, dump, heapscope, java, settle, start, take, tenure,
                     tool)
from support.project import output

CSHARP = sorted((ROOT / "corpus/dotnet/Uses").rglob("*.cs"))
JAVA = [ROOT / "corpus/java/corpus/Uses.java"]


@pytest.fixture(scope="module")
def ask(module_scratch):
    plugin = module_scratch / "code.so"
    output(tool("cc"), "-shared", "-fPIC", "-Wall", "-Werror", "-D_GNU_SOURCE", "-I", ROOT,
           "-o", plugin, ROOT / "tests/cli/plugins/code.c")
    return lambda *words: heapscope.json(*words, "--plugin", plugin)


def planted(sources, default_type):
    """What the comments of the sources say, as ("TYPE:FIELD", file, line, role)."""
    sites = set()
    for source in sources:
        for number, line in enumerate(source.read_text().splitlines(), 1):
            for name, role in re.findall(r"(\S+):([a-z]+[*+]?)", line.partition(" // ")[2]):
                owner, _, field = name.rpartition(".")
                sites.add((f"{owner or default_type}:{field}", source.name, number, role))
    assert len(sites) > 10
    return sites


def found(ask, core, expected):
    fields = {site[0] for site in expected}
    answer = ask("uses", core, *fields)
    assert all(answer[field]["whole"] for field in fields)
    return {(field, site["file"], site["line"],
             site["role"] + "*" * site["at_start"] + "+" * site["nested"])
            for field in fields for site in answer[field]["sites"]}


def sites_of(ask, core, question, role, *options):
    return [site for site in ask("uses", core, question, *options)[question]["sites"]
            if site["role"] == role]


def csharp(runtime="10"):
    return dotnet.program(dotnet.assembly("Uses"), runtime=runtime)


def java_core(jdk="21"):
    return dump(java.scenario("uses", jdk=jdk), "hprof", prepare=settle)


@pytest.fixture
def copied(scratch):
    """The C# program in a folder of its own, whose files a test may remove."""
    return shutil.copytree(dotnet.assembly("Uses").parent, scratch / "app")


@pytest.mark.parametrize("runtime, kind", [("8", "kernel"), ("10", "heap")])
def test_csharp(ask, runtime, kind):
    expected = planted(CSHARP, "Uses.Store")
    assert found(ask, dump(csharp(runtime), kind), expected) == expected


@pytest.mark.parametrize("jdk", [java.OLDEST_JDK, *java.JDKS])
def test_java(ask, jdk):
    expected = planted(JAVA, "corpus.Uses")
    assert found(ask, java_core(jdk), expected) == expected


@pytest.mark.parametrize("question, role, method, callee", [
    ("Uses.Store:_direct", "adds", "Uses.Store.Remember", "TryAdd"),
    ("Uses.Store:_captured", "adds", "Uses.Store..ctor", "Add"),
    ("Uses.Store:_awaited", "removes", "Uses.Store.Drain", "Clear"),
    ("Ledger.Book<System.Int32>:Entries", "removes", "Ledger.Book.Close", "Clear"),
    ("System.Threading.Timer::", "calls", "Uses.Store.Subscribe", "Timer"),
    ("::CreateUnb*", "calls", "Uses.Store..ctor", "CreateUnbounded"),
    ("corpus.Uses:captured", "adds", "corpus.Uses.<init>", "add"),
    ("java.util.Timer::cancel", "calls", "corpus.Uses.locked", "cancel"),
])
def test_methods_are_named_as_written(ask, question, role, method, callee):
    core = java_core() if method.startswith("corpus") else dump(csharp(), "heap")
    [site] = sites_of(ask, core, question, role)
    assert (site["method"], site["callee"]) == (method, callee)


def test_an_hprof_file_has_the_same_types_and_no_code(ask):
    core = java_core()
    own = set(ask("own-types", java.hprof(core))["types"])
    kept = {row["name"] for row in heapscope.json("types", java.hprof(core))["types"]}
    assert own == {name for name in kept if name.startswith("corpus.") and "[" not in name}
    assert "corpus.Uses" in own and own == kept & set(ask("own-types", core)["types"])
    assert ask("uses", java.hprof(core), "corpus.Uses:direct")["corpus.Uses:direct"] == \
        {"whole": False, "sites": []}


def test_a_referenced_project_is_the_programs(ask):
    own = ask("own-types", dump(csharp(), "heap"))
    assert set(own["types"]) >= {"Uses.Store", "Ledger.Book<System.Int32>"}
    assert not [name for name in own["types"] if name.startswith("System.")]
    assert own["methods"] == ["Uses.Program.Main"]


def test_app_replaces_the_guess(ask):
    core = dump(csharp(), "heap")
    own = ask("own-types", core, "--app", "Ledger", "--app", "System.Text.UTF8Encoding+")
    assert set(own["types"]) == {"Ledger.Book<System.Int32>",
                                 "System.Text.UTF8Encoding+UTF8EncodingSealed"}
    assert not own["methods"]
    assert not sites_of(ask, core, "Ledger.Book:Entries", "adds", "--app", "Ledger")
    assert sites_of(ask, core, "Ledger.Book:Entries", "removes", "--app", "Ledger.Bo")
    assert ask("own-types", java_core(), "--app", "corpus.Uses$Rec")["types"] == \
        ["corpus.Uses$Recent"]


STARTER = """
    public static Object[] kept;
    public static void main(String[] names) throws Exception {
        var folder = new java.net.URL("jar:file:" + names[0] + "!/BOOT-INF/classes/");
        var loader = new java.net.URLClassLoader(new java.net.URL[] {folder});
        kept = new Object[names.length];
        for (int i = 1; i < names.length; i++)
            kept[i] = loader.loadClass(names[i]).getConstructor().newInstance();
        System.out.println("{}");
        System.in.read();
    }
"""


@pytest.mark.parametrize("main, packed, own", [
    ("com.acme.web.Main", [], {"com.acme.web.Main", "com.acme.core.Store"}),
    ("org.springframework.boot.loader.JarLauncher", ["com.acme.web.Page"],
     {"com.acme.web.Page", "com.acme.core.Store"}),
])
def test_a_jar_that_holds_libraries_too(ask, scratch, main, packed, own):
    names = [main, "com.acme.core.Store", "com.other.Cache", *packed]
    for name in names:
        package, _, short = name.rpartition(".")
        (scratch / f"{short}.java").write_text(
            f"package {package}; public class {short} {{ {STARTER * (name == main)} }}")
    output(java.binary("17", "javac"), "-d", scratch / "jar", *scratch.glob("*.java"))
    for name in packed:
        path = name.replace(".", "/") + ".class"
        os.renames(scratch / "jar" / path, scratch / "jar/BOOT-INF/classes" / path)
    jar = shutil.make_archive(str(scratch / "app"), "zip", scratch / "jar")
    with start(Program([java.binary("17", "java"), *java.SMALL, *java.QUIET, "-cp", jar, main, jar,
                        *names], {"MALLOC_ARENA_MAX": "1"})) as process:
        core = take(process, scratch / "app.core", "hprof")
    for each in (core, java.hprof(core)):
        answer = ask("own-types", each)
        assert set(answer["types"]) == own
        assert answer["methods"] == [f"{main}.main"] * (main in own)


@pytest.mark.parametrize("variant, leak, name, role, method, statement", [
    ("gcc-O0", "list", "newest", "adds", "in_list", "newest = session;"),
    ("gcc-O2", "list", "newest", "adds", "in_list", "newest = session;"),
    ("O2-static", "array", "history", "creates", "in_array", "history = new_sessions(COUNT);"),
    ("gcc-O0", "global-array", "by_descriptor[*]", "adds", "in_global_array",
     "by_descriptor[i] = new_session(&session_type);"),
])
def test_a_native_global(ask, variant, leak, name, role, method, statement):
    core = dump(tenure.program("leaks", leak, variant=variant))
    lines = [line.strip() for line in (ROOT / "corpus/tenure/leaks.c").read_text().splitlines()]
    [site] = sites_of(ask, core, f":{name}", role)
    assert (site["method"], site["file"], lines[site["line"] - 1]) == (method, "leaks.c", statement)


def test_a_pdb_must_be_of_the_same_build(ask, copied, scratch):
    def line(*options):
        [site] = sites_of(ask, core, "Uses.Store:_direct", "adds", *options)
        return site["line"]

    with start(dotnet.program(copied / "Uses.dll")) as process:
        core = take(process, scratch / "core", "heap")
    right = line()
    (scratch / "root").mkdir()
    pdb = (copied / "Uses.pdb").rename(scratch / "root/Uses.pdb").read_bytes()
    # Its id is in the first stream, whose offset follows the version's text.
    at = int.from_bytes(pdb[32:36], "little")
    (copied / "Uses.pdb").write_bytes(pdb[:at] + bytes([pdb[at] ^ 1]) + pdb[at + 1:])
    assert right and (line(), line("--sysroot", scratch / "root")) == (0, right)


def test_a_snapshot_needs_no_other_file(ask, copied, scratch):
    with start(dotnet.program(copied / "Uses.dll")) as process:
        heapscope.run("snapshot", "-p", process.pid, "-o", scratch / "snapshot")
    shutil.rmtree(copied)
    expected = planted(CSHARP, "Uses.Store")
    assert found(ask, scratch / "snapshot", expected) == expected


def test_code_that_is_missing_is_unknown(ask, copied, scratch):
    with start(dotnet.program(copied / "Uses.dll")) as process:
        core = take(process, scratch / "core", "kernel")
    (copied / "Ledger.dll").unlink()
    assert not ask("uses", core, "Uses.Store:_direct")["Uses.Store:_direct"]["whole"]
