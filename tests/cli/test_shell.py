"""The shell: scripts, pipes, and editing at a terminal."""

import pytest

from support import heapscope
from support.heapscope import documents
from support.terminal import Terminal

PROMPT = "heapscope> "
DICTIONARY = "System.Collections.Generic.Dictionary<System.Int32, Corpus.Session>"


def script(dump, text, *options, **more):
    return heapscope.run("shell", dump, *options, input=text, **more)


def test_a_script_gives_the_answers_of_the_commands(one_basics):
    treasure = one_basics.answers["paths"]["treasure"]
    commands = [["types"], ["why", treasure], ["refs", treasure], ["top"], ["types", "--dead"],
                ["strings"], ["roots"], ["objects", DICTIONARY]]
    answers = documents(script(one_basics, "\n".join(map(" ".join, commands)), "--json").stdout)
    assert len(answers) == len(commands)
    for (name, *rest), answer in zip(commands, answers):
        alone = heapscope.json(name, one_basics, *rest)
        assert answer | {"warnings": []} == alone | {"warnings": []}


def test_a_script_saved_on_windows(one_basics):
    plain = script(one_basics, "types\nloh\n").stdout
    assert script(one_basics, "\ufefftypes\r\n\r\n# a comment\r\n  loh  \r\n").stdout == plain
    assert script(one_basics, "types\rloh").stdout == plain
    for encoding in "utf-16-le", "utf-16-be":
        saved = "\ufefftypes\r\nloh\r\n".encode(encoding)
        assert heapscope.text("shell", one_basics, input=saved, encoding=None).decode() == plain


def test_a_script_goes_on_after_a_failure_and_ends_with_its_status(one_basics):
    done = script(one_basics, "object 0x10\nnonsense\nwhy 'open\nloh\nquit\ntypes\n", status=1)
    assert "Fragmentation" in done.stdout and "Share" not in done.stdout
    assert "'nonsense' is not a command" in done.stderr and "quote" in done.stderr


def test_pipes(one_basics):
    done = script(one_basics, "objects Corpus.Link --limit 99999 | head -n 1 | tr a-z A-Z\n"
                              "objects 'no|such' | cat\n", status=1)
    links, _ = heapscope.histogram(one_basics)["Corpus.Link"]
    assert done.stdout.split() == ["OBJECTS", f"{links:,}"]
    assert "'no|such'" in done.stderr


def test_the_commands_that_a_report_suggests_run_in_the_shell(one_basics):
    [report] = documents(script(one_basics, "report --min-suspect 100K --json").stdout)
    assert report["suspects"]
    assert script(one_basics, "\n".join(suspect["next"] for suspect in report["suspects"])).stdout


@pytest.fixture
def terminal(one_basics, scratch):
    terminal = Terminal(scratch, "shell", one_basics)
    terminal.until(PROMPT)
    yield terminal
    terminal.type("quit\n")
    assert terminal.status() == 0


def test_completion(terminal):
    terminal.type("fina\t--li\t1\n")
    assert "Corpus.Resource" in terminal.until("more")
    terminal.until(PROMPT)
    terminal.type("objects treasu\t\n")
    assert "Corpus.Treasure" in terminal.until("Objects")
    terminal.until(PROMPT)
    terminal.type("why Corpus.Outer+\t\t")
    terminal.until("Corpus.Outer+Inner+Innermost")
    terminal.until(PROMPT)
    terminal.type("\n")
    terminal.until("Live")
    terminal.until(PROMPT)


def test_ctrl_c_stops_one_command(terminal):
    terminal.type("objects Corpus.Link --limit 99999\n")
    terminal.until("Address")
    terminal.type("\x03")
    assert terminal.until("interrupted").count("\n") < 40000
    terminal.until(PROMPT)
    terminal.type("verify\n")
    terminal.until("The heap is sound.")
    terminal.until(PROMPT)


def test_history_outlasts_the_session(one_basics, scratch):
    for keys in ("loh\n", "\x1b[A\n"):
        terminal = Terminal(scratch, "shell", one_basics)
        terminal.until(PROMPT)
        terminal.type(keys)
        terminal.until("Fragmentation")
        terminal.until(PROMPT)
        terminal.type("\x04")
        assert terminal.status() == 0
    assert (scratch / ".heapscope_history").stat().st_mode & 0o077 == 0
