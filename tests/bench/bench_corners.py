"""Every command on heaps of extreme shapes, and through each interface."""

import functools
import subprocess
import tempfile
import time
from typing import Callable

from bench_commands import commands, largest, time_of
from bench_dotnet import mixed_dump, mixed_program
from frame import DUMPS, Table, big_dump, cold, measure, reading, seconds, wanted
from support import Dump, dotnet, heapscope, start, tenure

SHAPES = ("array", "referrers", "strings", "pairs-of-strings", "types", "threads", "handles",
          "garbage")
QUESTIONS = 20
SHELL_COMMANDS = ("object", "refs", "why", "top")


def corner(shape: str) -> Dump:
    program = dotnet.scenario("corner", shape, env={"DOTNET_GCgen0size": "0x4000000"})
    return big_dump(program, "corpus/dotnet/Corpus/Scenarios/Corners.cs")


def heap_row(table: Table, label: str, dump: Dump) -> None:
    times = {name: time_of(words[0], dump, *words[1:]) for name, words in commands(dump).items()
             if name != "loaders" or not label.startswith("libtenure")}
    report = times.pop("report")
    slowest = max(times, key=lambda name: times[name])
    with tempfile.TemporaryDirectory() as folder:
        forms = [time_of(dump, "-o", f"{folder}/report.{form}") for form in ("json", "html")]
    table.row(label, f"{heapscope.json('types', dump)['objects']:,}", seconds(times["types"]),
              seconds(report), *map(seconds, forms), f"`{slowest}` {seconds(times[slowest])}")


def heaps() -> None:
    table = Table("Every command, heap by heap", "Heap", "Objects", "`types`", "`report`",
                  "as JSON", "as HTML", "The slowest other command")
    dumps: dict[str, Callable[[], Dump]] = {
        **{f".NET, {shape}": functools.partial(corner, shape) for shape in SHAPES},
        "libtenure, mixed": lambda: big_dump(tenure.program("mixed"), "corpus/tenure/mixed.c",
                                             "runtime/descriptor.h"),
        "libtenure, small": lambda: big_dump(tenure.program("shop")),
    }
    for label, make in dumps.items():
        if wanted(f"heap {label}"):
            heap_row(table, label, make())


def in_shell(dump: Dump, questions: list[str]) -> list[list[float]]:
    """The waits for each question in one shell, which asks it many times before the next."""
    with subprocess.Popen(heapscope.command("shell", dump, "--json", "--limit", "20"), text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        def wait_for(line: str) -> float:
            assert shell.stdin and shell.stdout
            began = time.perf_counter()
            print(line, file=shell.stdin, flush=True)
            assert "}\n" in iter(shell.stdout.readline, "")
            return time.perf_counter() - began

        wait_for("roots")
        return [[wait_for(question) for _ in range(QUESTIONS)] for question in questions]


def shell_rows(table: Table, dump: Dump, objects: dict[str, str]) -> None:
    """An index is built when it is wanted for the second time, so two waits do not count."""
    for label, address in objects.items():
        waits = in_shell(dump, [f"{command} {address}" for command in SHELL_COMMANDS])
        table.row(label, *(seconds(max(times[2:])) for times in waits),
                  seconds(max(times[1] for times in waits)))


def shell() -> None:
    table = Table("The longest wait in the shell, once the indexes exist", "Object",
                  *(f"`{command}`" for command in SHELL_COMMANDS), "The slowest index")
    mixed, array, referrers = mixed_dump(), corner("array"), corner("referrers")
    journal = heapscope.json("why", mixed, mixed.answers["deep"])["paths"][0]["steps"][0]
    shell_rows(table, mixed, {
        "The dictionary that retains nearly everything": mixed.answers["large"],
        "Its array of entries": heapscope.json("top", mixed, mixed.answers["large"], "--limit",
                                               "2")["nodes"][0]["children"][0]["address"],
        "The head of a list a million deep": journal["address"],
        "The end of that list": mixed.answers["deep"],
        "Garbage": mixed.answers["unreachable"]})
    holder = largest(array, "Item[]")
    last = heapscope.json("why", array, "Corpus.Corners.Item")["paths"][0]["steps"][-1]
    shell_rows(table, array, {"An array of 10 M objects": holder,
                              "Its last element": last["address"]})
    shell_rows(table, referrers,
               {"An object with a million referrers": referrers.answers["sample"]})


def interfaces() -> None:
    table = Table("Each way in, on the mixed .NET heap", "Way", "Time", "Its floor")
    dump = mixed_dump()
    if wanted("shell"):
        waits, = in_shell(dump, ["objects OrderLine"])
        table.row("`objects TYPE` in the shell, asked again", seconds(max(waits[2:])), "")
    if wanted("compressed"):
        packed = DUMPS / "mixed.zst"
        subprocess.run(["zstd", "-qf1T0", dump.path, "-o", packed], check=True)
        table.row("`report`, from zstd", seconds(time_of(packed)),
                  f"`zstd -t` {seconds(measure(['zstd', '-qt', packed]).seconds)}")
        packed.unlink()
    if wanted("live"):
        with start(mixed_program()) as process:
            table.row("`report`, live", seconds(time_of("-p", process.pid)), "")
    if wanted("cold"):
        floor = cold(dump, reading(dump))
        table.row("`report`, from a cold page cache",
                  seconds(cold(dump, heapscope.command(dump))), f"`dd` {seconds(floor)}")


def run() -> None:
    heaps()
    if wanted("shell"):
        shell()
    interfaces()
