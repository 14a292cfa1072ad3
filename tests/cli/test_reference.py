"""docs/commands.md and docs/json.md say what the program does."""

import re
import subprocess

import pytest

from support import heapscope, start, tenure
from support.project import ROOT, TIMEOUT

COMMANDS_PAGE = (ROOT / "docs/commands.md").read_text()
JSON_PAGE = (ROOT / "docs/json.md").read_text()


def commands():
    listing = heapscope.text("--help").split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]+", text))


def listed_options(text):
    return options_in("\n".join(re.findall(r"^  (?:-., )?--\S+", text, re.M)))


def row(page, command):
    return re.search(rf"^\| (`\w+`, )?`{command}\b.*", page, re.M)[0]


def section(page, title):
    return page.split(f"\n## {title}\n")[1].split("\n## ")[0]


def check_keys(document):
    command = document["command"]
    text = section(JSON_PAGE, "report") if command == "report" else row(JSON_PAGE, command)
    named = re.findall(r"`(\w+)[` ]", text + section(JSON_PAGE, "Compatibility"))
    assert set(document) - set(named) == set(), command


def test_every_command_is_listed_with_its_options():
    common = listed_options(heapscope.text("--help"))
    assert common == options_in(section(COMMANDS_PAGE, "Options of every command"))
    assert "report" in commands()
    for command in commands():
        own = listed_options(heapscope.text(command, "--help")) - common
        assert options_in(row(COMMANDS_PAGE, command).split("|")[3]) == own, command
        assert row(JSON_PAGE, command)


def test_every_key_of_a_dumps_answers_is_named(one_basics):
    def first(name):
        return heapscope.json("objects", one_basics, name, "--limit", 1)["objects"][0]["address"]

    text = first("System.String")
    arguments = {
        "objects": [["Corpus.Dog"]], "refs": [[text]], "why": [[text], ["Corpus.Dog"]],
        "object": [[text], [first("System.Byte[]")],
                   [first("System.Collections.Generic.Dictionary<System.Int32, Corpus.Session>")]],
        "stacks": [[], ["--async"]], "diff": [[one_basics]], "snapshot": [], "watch": [],
        "shell": [], "browse": [], "query": [["SELECT 1"]],
    }
    for command in commands():
        for rest in arguments.get(command, [[]]):
            check_keys(heapscope.json(command, one_basics, *rest, "--limit", 1))


def test_every_key_of_live_answers_is_named(scratch):
    with start(tenure.program("growing")) as process:
        for words in (["snapshot", "-o", scratch / "core"], ["generations"], ["info"],
                      ["watch", "--count", 2, "--interval", "0.01"]):
            check_keys(heapscope.json(*words, "-p", process.pid))


@pytest.mark.parametrize("script", re.findall(r"```sh\n(.*?)```", COMMANDS_PAGE, re.S),
                         ids=lambda script: script.split()[1])
def test_the_examples_run(script, one_basics, scratch):
    (scratch / "app.core").symlink_to(one_basics.path)
    env = heapscope.ENVIRONMENT | {"PATH": f"{heapscope.PATH.parent}:/usr/bin:/bin"}
    subprocess.run(["/bin/sh", "-ec", script], cwd=scratch, env=env, check=True, timeout=TIMEOUT,
                   stdin=subprocess.DEVNULL)
    for name in re.findall(r"-o (\S+)", script):
        assert (scratch / name).stat().st_size
