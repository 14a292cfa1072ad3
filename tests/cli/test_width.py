"""On a terminal no line is too wide, even for the C# compiler's names. Pipes keep whole names."""

import os
import re
import subprocess
import unicodedata

import pytest

from support import dotnet, dump, heapscope
from support.project import TIMEOUT
from support.terminal import screen

SYMBOL = "PEMethodSymbol"
# These read no dump, or draw the screen themselves.
OTHERS = {"snapshot", "watch", "shell", "browse"}


@pytest.fixture(scope="module")
def compiler():
    return dump(dotnet.compiler())


def width(line):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
               for c in line)


def questions(core):
    types = heapscope.json("types", core)["types"]
    longest = max((row["name"] for row in types), key=len)
    table = max((row for row in types if row["name"].startswith("System.Collections.Generic.Dict")
                 and row["name"].endswith(">")), key=lambda row: row["bytes"])["name"]
    addresses = [heapscope.json("objects", core, name, "--limit", 1)["objects"][0]["address"]
                 for name in (longest, table, "CSharpCompilation", "System.String")]
    code = heapscope.json("stacks", core)["threads"][0]["frames"][0]["address"]
    return {
        "types": [["--limit", 10_000], ["--retained"], ["--by", "namespace"]],
        "objects": [["Dictionary"], [SYMBOL, "--retained"]],
        "object": [[address] for address in addresses] + [["SyntaxFactory"]],
        "refs": [[address] for address in addresses],
        "why": [[SYMBOL], [addresses[0]]],
        "top": [[], ["--limit", 2000], ["--raw", "--limit", 2000]],
        "info": [["--modules"]], "stacks": [[], ["--all"], ["--async"]], "dis": [[code]],
        "diff": [[core]], "report": [["--values"]],
        "query": [[f"SELECT * FROM {SYMBOL} LIMIT 3"], ["SELECT * FROM objects LIMIT 50"]],
    }


@pytest.mark.slow
@pytest.mark.parametrize("columns", [120, 80])
def test_no_line_of_any_command_is_too_wide(compiler, columns):
    listing = heapscope.text("--help").split("Commands:\n")[1].split("\n\n")[0]
    asked = questions(compiler)
    for command in {line.split()[0] for line in listing.splitlines()} - OTHERS:
        for rest in asked.get(command, [[]]):
            lines = screen(columns, command, compiler, *rest).splitlines()
            assert [line for line in lines if width(line) > columns] == [], command


@pytest.mark.slow
def test_shortened_names_stay_apart_and_can_be_typed(compiler):
    whole = heapscope.json("types", compiler, "--limit", 200)["types"]
    piped = heapscope.text("types", compiler, "--limit", 200)
    assert all(row["name"] in piped for row in whole)
    short = re.findall(r"^.*% +(.*)$", screen(100, "types", compiler, "--limit", 200), re.M)
    assert len(set(short)) == len(whole)
    elided = [(name, row) for name, row in zip(short, whole) if name != row["name"]]
    assert len(elided) > 20
    for name, row in elided[:8]:
        listed = heapscope.json("objects", compiler, name)["objects"]
        assert row["name"] in {found["type"] for found in listed}


def test_wide_characters_count_twice():
    core = dump(dotnet.scenario("readings"))
    wide = "株式会社" * 30
    shown = screen(60, "query", core, f"SELECT '{wide}' AS a, 1 AS b")
    assert max(map(width, shown.splitlines())) in (59, 60)


def test_a_suggested_command_can_be_pasted(scratch):
    core = dump(dotnet.scenario("readings"))
    link = scratch / ("it's a long name " * 8)
    link.symlink_to(core.path)
    shown = screen(50, "loaders", link)
    assert max(map(width, shown.splitlines())) <= 50
    pasted = shown[shown.index("heapscope why"):]
    env = heapscope.ENVIRONMENT | {"PATH": f"{heapscope.PATH.parent}:{os.defpath}"}
    done = subprocess.run(["/bin/sh", "-ec", pasted], env=env, capture_output=True, text=True,
                          check=True, timeout=TIMEOUT)
    assert pasted.count("\\\n") > 1 and "Planter.Kept" in done.stdout


def test_a_long_name_breaks_after_a_dot():
    loader, handler = "ParallelWebappClassLoader" * 2, "AlertHandler" * 3
    shown = screen(60, "query", dump(dotnet.scenario("readings")),
                   f"SELECT 'catalina.loader.{loader} with {handler}' AS a")
    assert shown.splitlines()[1:] == ["catalina.loader.", f"{loader} with", handler]
