"""The command line: help, options, output files and exit statuses."""

import json
import re

import pytest

from support import heapscope
from support.heapscope import NO_ANSWER, USAGE

COMMANDS = ["report", "info", "types", "objects", "object", "refs", "roots", "why", "top",
            "strings", "loh", "finalizers", "generations", "verify"]


def with_argument(command, core):
    address = core.answers["fields"]["address"]
    needs = {"objects": "Corpus.Dog", "object": address, "refs": address, "why": address}
    return [command, core, *([needs[command]] if command in needs else [])]


def test_help_lists_every_command():
    shown = heapscope.text("--help")

    assert [name for name in COMMANDS if not re.search(rf"^\s+{name}\b", shown, re.M)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    shown = heapscope.text(command, "--help")

    assert f"heapscope {command}" in shown
    assert "--json" in shown


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_prints_plain_text_and_no_progress_into_a_pipe(command, one_basics):
    done = heapscope.run(*with_argument(command, one_basics))

    assert done.stdout.endswith("\n")
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f]", done.stdout + done.stderr)
    assert "%" not in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_answers_do_not_depend_on_the_number_of_threads(command, one_basics):
    one, five = (heapscope.json(*with_argument(command, one_basics), "--jobs", jobs)
                 for jobs in (1, 5))

    assert one == five


@pytest.mark.parametrize("arguments", [
    "",
    "types",
    "tpyes DUMP",
    "types DUMP extra",
    "types DUMP --no-such-option",
    "types DUMP --limit",
    "types DUMP --limit many",
    "types DUMP --limit -1",
    "types DUMP --limit 3x",
    "types DUMP --jobs many",
    "types DUMP --live --dead",
    "objects DUMP",
    "object DUMP",
    "object DUMP not-an-address",
    "object DUMP 0x1ffffffffffffffff",
    "refs DUMP",
    "why DUMP",
])
def test_wrong_usage(arguments, one_basics):
    words = [one_basics if word == "DUMP" else word for word in arguments.split()]
    done = heapscope.run(*words, status=USAGE)

    assert done.stdout == ""
    assert done.stderr


@pytest.mark.parametrize("command", ["object", "refs", "why", "top"])
def test_an_address_outside_the_heap_is_no_answer(command, one_basics):
    assert "0x1230" in heapscope.run(command, one_basics, "0x1230", status=NO_ANSWER).stderr


def test_an_address_as_windbg_writes_it(one_basics):
    address = one_basics.answers["fields"]["address"]
    code = heapscope.json("stacks", one_basics)["threads"][0]["frames"][0]["address"]
    lines = [f"{command} {address}" for command in ("object", "refs", "why", "top")]
    lines.append(f"dis {code}")
    split = [re.sub(r"0x\w+", lambda found: "{:08x}`{:08x}".format(
        *divmod(int(found[0], 16), 1 << 32)), line) for line in lines]

    assert heapscope.json("object", one_basics, split[0].split()[1])["address"] == address
    assert heapscope.text("shell", one_basics, input="\n".join(split)) == \
        heapscope.text("shell", one_basics, input="\n".join(lines))


@pytest.mark.parametrize("command", ["objects", "why"])
def test_an_unknown_type_is_no_answer(command, one_basics):
    assert "No.Such" in heapscope.run(command, one_basics, "No.Such", status=NO_ANSWER).stderr


def test_a_target_alone_means_report(one_basics):
    assert heapscope.text(one_basics) == heapscope.text("report", one_basics)


def test_options_may_stand_anywhere(one_basics):
    last = heapscope.text("types", one_basics, "--json", "--limit", 2, "--live")

    assert heapscope.text("--live", "--json", "types", "--limit=2", one_basics) == last


def test_text_says_how_many_rows_it_left_out(one_basics):
    left_out = len(heapscope.json("types", one_basics)["types"]) - 5
    shown = heapscope.text("types", one_basics, "--limit", 5)

    assert re.search(rf"\b{left_out}\b", shown.replace(",", ""))


def test_the_extension_picks_the_output_format(one_basics, scratch):
    for name in ("out.json", "out.txt"):
        assert heapscope.text("types", one_basics, "-o", scratch / name) == ""

    assert json.loads((scratch / "out.json").read_text()) == heapscope.json("types", one_basics)
    assert (scratch / "out.txt").read_text() == heapscope.text("types", one_basics)


def test_output_never_overwrites_the_dump(one_basics, scratch):
    copy = one_basics.copy(scratch / "core")
    heapscope.run("types", copy, "-o", copy, status=(NO_ANSWER, USAGE))

    assert heapscope.histogram(copy) == heapscope.histogram(one_basics)


def test_output_never_overwrites_another_dump(one_basics, scratch):
    other = scratch / "core.1"
    other.write_bytes(b"\x7fELF\0")
    heapscope.run("types", "-o", other, one_basics, status=USAGE)

    assert other.read_bytes() == b"\x7fELF\0"


@pytest.mark.parametrize("name", ["out.tsv", "out.json.gz", "out.SVG", "out.core"])
def test_text_does_not_pose_as_another_kind_of_file(name, one_basics, scratch):
    heapscope.run("types", one_basics, "-o", scratch / name, status=USAGE)

    assert not (scratch / name).exists()


def test_a_private_output_file_stays_private(one_basics, scratch):
    (scratch / "out").touch(0o600)
    heapscope.run("strings", one_basics, "-o", scratch / "out")

    assert (scratch / "out").stat().st_mode & 0o777 == 0o600


def test_output_to_a_descriptor_keeps_the_log_behind_it(one_basics, scratch):
    (scratch / "log").write_text("older\n")
    with open(scratch / "log", "a") as log:
        heapscope.run("types", one_basics, "-o", "/dev/stdout", stdout=log)

    assert (scratch / "log").read_text() == "older\n" + heapscope.text("types", one_basics)


def test_a_failed_command_leaves_an_older_output_file_alone(scratch):
    (scratch / "out.txt").write_text("older")
    heapscope.run("types", scratch / "absent", "-o", scratch / "out.txt", status=NO_ANSWER)

    assert (scratch / "out.txt").read_text() == "older"


def test_output_that_cannot_be_written_is_no_answer(one_basics, scratch):
    heapscope.run("types", one_basics, "-o", scratch / "absent/out.txt", status=NO_ANSWER)
    with open("/dev/full", "w") as full:
        heapscope.run("types", one_basics, stdout=full, status=NO_ANSWER)
