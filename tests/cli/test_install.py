"""Each way to install, from a clone of the last commit that is deleted before anything runs."""

import json
import os
import re
import shlex
import shutil

import pytest

from support import ROOT, Program, Unavailable, start, tool
from support.project import output

pytestmark = pytest.mark.slow

CLEAN = {"PATH": os.defpath + ":/usr/sbin:/sbin"}
# The guide's first example, made to hold its object and wait.
PERSON = re.search(r"```c\n(.*?)```", (ROOT / "docs/runtime.md").read_text(), re.S)[1]
WAITING = PERSON.replace("int main", "struct person *volatile everyone;\n\nint main").replace(
    "\tprintf(", '\teveryone = ada;\n\tputs("{}");\n\tfflush(stdout);\n\tgetchar();\n\tprintf(')


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if not path.is_dir())


@pytest.fixture(scope="module")
def installed(module_scratch):
    here = module_scratch
    if not (ROOT / ".git").exists():
        raise Unavailable("this is no git checkout")
    output(tool("git"), "clone", "--quiet", "--depth=1", ROOT.as_uri(), here / "clone")

    def make(*arguments):
        output("make", "-C", here / "clone", *arguments, env=CLEAN)

    make("install", f"PREFIX={here}/prefix")
    make("install", f"DESTDIR={here}/staged area")
    assert (here / "staged area/usr/local/bin/heapscope").exists()
    make("uninstall", f"DESTDIR={here}/staged area")
    make("deb")
    make("static")
    shutil.copy(*(here / "clone/build").glob("heapscope_*.deb"), here / "heapscope.deb")
    output("dpkg-deb", "--extract", here / "heapscope.deb", here / "package")
    shutil.copy(here / "clone/build/heapscope-static", here)
    shutil.rmtree(here / "clone")
    return here


def flags(root, *arguments, sysroot=""):
    [folder] = root.rglob("pkgconfig")
    env = CLEAN | {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_SYSROOT_DIR": str(sysroot)}
    return shlex.split(output("pkg-config", *arguments, env=env))


def compile_c(source, path, options):
    path.with_suffix(".c").write_text(source)
    output("cc", "-g", "-O2", "-o", path, path.with_suffix(".c"), *options)
    return path


@pytest.mark.parametrize("way", ["prefix", "package", "static"])
def test_a_program_is_built_and_inspected(way, installed, scratch):
    prefix = installed / "prefix"
    program = prefix / "bin/heapscope"
    options = flags(prefix, "--cflags", "--libs", "tenure")
    if way == "package":
        program = installed / "package/usr/bin/heapscope"
        options = flags(installed / "package", "--cflags", "--libs", "tenure",
                        sysroot=installed / "package")
        options.append(f"-Wl,-rpath,{next((installed / 'package').rglob('libtenure.so')).parent}")
    elif way == "static":
        program = installed / "heapscope-static"
        options = ["-static", *flags(prefix, "--static", "--cflags", "--libs", "tenure")]
        assert "INTERP" not in output("readelf", "--program-headers", program)
    with start(Program([compile_c(WAITING, scratch / "person", options)])) as process:
        output(program, "snapshot", "-p", process.pid, "-o", scratch / "core.zst")
    [path] = json.loads(output(program, "why", scratch / "core.zst", "Person", "--json"))["paths"]
    assert path["root"]["name"] == "everyone"
    output(program, scratch / "core.zst", "-o", scratch / "report.html")
    assert "Shop.Person" in (scratch / "report.html").read_text()


def test_the_guide_prints_what_it_says(installed, scratch):
    options = flags(installed / "prefix", "--cflags", "--libs", "tenure")
    printed = output(compile_c(PERSON, scratch / "person", options))
    assert "\n" + printed in (ROOT / "docs/runtime.md").read_text() and "24 bytes" in printed


def test_a_plugin_builds_with_the_installed_headers(installed, scratch):
    prefix = installed / "prefix"
    source = (prefix / "share/doc/heapscope/docs/example-plugin.c").read_text()
    plugin = compile_c(source, scratch / "example.so",
                       ["-shared", "-fPIC", *flags(prefix, "--cflags", "heapscope-plugin")])
    assert "add up to" in output(prefix / "bin/heapscope", "--plugin", plugin, "--help")


def test_uninstall_leaves_no_file(installed):
    assert files_under(installed / "staged area") == []


def test_the_package_names_each_library_that_it_needs(installed):
    depends = output("dpkg-deb", "--field", installed / "heapscope.deb", "Depends")
    dynamic = output("readelf", "--dynamic", installed / "package/usr/bin/heapscope")
    needed = re.findall(r"NEEDED.*\[(.*)\]", dynamic)
    assert len(needed) > 5
    for library in needed:
        owner = output("dpkg-query", "--search", f"*/x86_64-linux-gnu/{library}").split(":")[0]
        assert f"{owner} (" in depends


def test_the_manual_page_and_the_completions(installed):
    share = installed / "prefix/share"
    page = (share / "man/man1/heapscope.1").read_text()
    assert '.SS "why ADDRESS | TYPE"' in page and r"\-\-min\-suspect" in page
    script = '. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _heapscope; ' \
             'echo "${COMPREPLY[@]}"'
    bash = ("bash", "-c", script, "-", share / "bash-completion/completions/heapscope", "heapscope")
    assert output(*bash, "fin").split() == ["finalizers"]
    assert output(*bash, "types", "core", "--li").split() == ["--limit", "--live"]
    script = '_arguments() { print -l -- "$@" }; words=(heapscope types core --); CURRENT=4; ' \
             'run() { . "$1" }; run "$1"'
    zsh = output(tool("zsh"), "-fc", script, "-", share / "zsh/site-functions/_heapscope")
    assert "--dead[only garbage]" in zsh.splitlines() and "--raw" not in zsh
