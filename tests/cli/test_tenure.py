"""Every command on libtenure programs, against their planted answers and the collector itself."""

import contextlib
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import time
from collections import Counter

import pytest

from support import ROOT, Program, dump, heapscope, make, start, take, tenure
from support.project import tool

MAGIC = b"\x89tenure heap\r\n\x1a\0"
VERSION_AT, STATE_AT, BLOCK_SIZE_AT, HANDLES_AT = 16, 32, 36, 104


def program(name, variant="O2"):
    late_library = name == "threads" and "static" not in variant
    arguments = [make("build/corpus/tenure/O2/addon.so")] if late_library else []
    return tenure.program(name, *arguments, variant=variant)


@pytest.fixture(scope="module")
def shop():
    return dump(program("shop"))


@pytest.fixture(scope="module")
def spaces():
    return dump(program("spaces"))


def planted(answers, *keys):
    return Counter(tuple(root[key] for key in keys) for root in answers["roots"])


def found(target, *keys):
    return planted(heapscope.json("roots", target), *keys)


def subset(document, expected):
    return {key: document[key] for key in expected}


def fields(target, address):
    return {field["name"]: field for field in heapscope.json("object", target, address)["fields"]}


def check_shop(target):
    """All that needs no symbols."""
    answers = target.answers
    assert heapscope.histogram(target, "--live")["Shop.Order"] == (answers["orders"],
                                                                   32 * answers["orders"])
    assert not planted(answers, "kind", "retained") - found(target, "kind", "retained")
    for command in ("loh", "finalizers"):
        assert subset(heapscope.json(command, target), answers[command]) == answers[command]
    worst = heapscope.json("strings", target)["duplicates"][0]
    assert subset(worst, answers["duplicate"]) == answers["duplicate"]
    assert heapscope.json("verify", target)["faults"] == []


@pytest.mark.parametrize("variant", ("O2",) + tenure.STRIPPED)
def test_planted_answers(variant):
    check_shop(dump(program("shop", variant)))


@pytest.mark.parametrize("variant", ("O2", "O2-static-stripped"))
def test_kernel_core_with_the_executable_deleted(variant, tmp_path):
    copy = tmp_path / "shop"
    shutil.copy(program("shop", variant).argv[0], copy)
    with start(Program([copy])) as process:
        copy.unlink()
        core = take(process, tmp_path / "core", "kernel")
    check_shop(core)
    order = heapscope.json("objects", core, "Shop.Order", "--limit", 1)["objects"][0]
    assert list(fields(core, order["address"])) == ["number", "city", "previous"]


@pytest.mark.parametrize("name, variant", [
    *(("shop", variant) for variant in tenure.COMPILED + tenure.LINKED),
    *(("threads", variant) for variant in ("O2", "gcc-O0") + tenure.LINKED),
    ("spaces", "O2"),
])
def test_roots_have_their_names_and_sizes(name, variant):
    target = dump(program(name, variant))
    keys = "kind", "name", "retained"
    assert not planted(target.answers, *keys) - found(target, *keys)


def test_thread_roots_in_a_kernel_core():
    target = dump(program("threads"), "kernel")
    keys = "kind", "name", "retained"
    assert not planted(target.answers, *keys) - found(target, *keys)


@pytest.mark.parametrize("library", ["addon.so", "addon-exec.so"])
def test_a_late_librarys_thread_local_on_the_first_thread(library):
    target = dump(tenure.program("late", make(f"build/corpus/tenure/O2/{library}")))
    assert target.answers["kept"]
    keys = "kind", "name", "retained"
    assert not planted(target.answers, *keys) - found(target, *keys)


@pytest.mark.parametrize("variant, arguments", [
    ("O2", []), ("O2", ["guarded"]), ("O2-shared", []), ("O2-static", []),
])
@pytest.mark.slow
def test_unusual_holders_keep_their_objects(variant, arguments):
    target = dump(tenure.program("holders", *arguments, variant=variant))
    assert target.answers["kept"] and target.answers["stray_signals"] == 0
    assert heapscope.histogram(target, "--live")["Tenure.Byte[]"][0] == target.answers["held"]
    keys = "kind", "name", "retained"
    assert not planted(target.answers, *keys) - found(target, *keys)


@pytest.mark.parametrize("variant", ["O2-asan", "O2-shared-asan"])
@pytest.mark.slow
def test_fake_frames_keep_their_objects(variant):
    argv = tenure.program("holders", variant=variant).argv
    with start(Program(argv, env={"ASAN_OPTIONS": "detect_stack_use_after_return=1"})) as process:
        assert process.answers["kept"]
        names = {root["name"] for root in heapscope.json("roots", "-p", process.pid)["roots"]}
    assert "local in hold_in_a_local()" in names


def live_addresses(target):
    names = heapscope.histogram(target, "--live")
    return {int(row["address"], 16) for name in names
            for row in heapscope.json("objects", target, name, "--live")["objects"]}


@pytest.mark.parametrize("name, variant, kind", [
    ("shop", "O2", "gcore"),
    ("shop", "O2-static-stripped", "kernel"),
    ("spaces", "gcc-O0", "gcore"),
    ("threads", "O2", "kernel"),
    ("threads", "O2-shared-stripped", "gcore"),
    ("churn", "O2", "gcore"),
    ("churn", "clang-O2", "kernel"),
    ("mixed", "O2", "gcore"),
    ("exhaust", "O2", "gcore"),
    ("holders", "O2", "kernel"),
    ("values", "O2", "gcore"),
])
def test_live_set_is_the_collectors_mark_set(name, variant, kind, tmp_path):
    chosen = tenure.program(name, 1000) if name == "mixed" else program(name, variant)
    with start(chosen) as process:
        marked = process.ask("audit")
        core = take(process, tmp_path / "core", kind)
    assert marked and live_addresses(core) == set(marked)
    assert heapscope.json("verify", core)["faults"] == []
    core.path.unlink()


@pytest.mark.parametrize("kind", ["kernel", "snapshot"])
def test_dead_objects_that_are_not_yet_swept_are_free_space(kind, tmp_path):
    with start(tenure.program("unswept")) as process:
        core = take(process, tmp_path / "core", kind)
    entries = core.answers["kept"]
    assert heapscope.histogram(core, "--live")["Unswept.Entry"][0] == entries
    assert heapscope.histogram(core)["Unswept.Entry"][0] <= entries + 2
    assert [root["name"] for root in heapscope.json("roots", core)["roots"]] == ["cache"]
    assert heapscope.json("verify", core)["faults"] == []


def test_info(shop):
    info = heapscope.json("info", shop)
    assert (info["runtime"]["name"], info["pid"]) == ("tenure", shop.pid)


def test_why_and_top(shop):
    orders, cart, _ = shop.answers["roots"]
    (path,) = heapscope.json("why", shop, "Shop.Item")["paths"]
    assert (path["root"]["name"], path["steps"][0]["type"]) == (cart["name"], "Shop.Cart")
    nodes = heapscope.json("top", shop)["nodes"]
    assert [node["retained"] for node in nodes[:2]] == [cart["retained"], orders["retained"]]


def test_blocked_finalizer(shop):
    finalizers = heapscope.json("finalizers", shop)
    assert finalizers["blocked"] is True
    assert [row["name"] for row in finalizers["types"]] == ["Shop.Receipt"]


def test_stacks_show_the_local(shop):
    frames = [frame for thread in heapscope.json("stacks", shop)["threads"]
              for frame in thread["frames"] if frame["function"] == "checkout"]
    assert len(frames) == 1 and frames[0]["file"].endswith("shop.c")
    assert "Shop.Cart" in str(frames[0]["roots"])


def test_generations_and_ages(spaces):
    markers = heapscope.json("objects", spaces, "Air.Marker")["objects"]
    assert Counter(row["generation"] for row in markers) == spaces.answers["markers"]
    document = heapscope.json("generations", spaces)
    live = {space["name"]: space["live"] for space in document["spaces"]}
    assert list(live) == ["eden", "S0", "S1", "gen2", "loh"]
    for name in ("S0", "S1", "gen2"):
        assert live[name] == 16 * spaces.answers["markers"].get(name, 0)
    ages = {str(row["age"]): row["objects"] for row in document["ages"] if row["objects"]}
    assert ages == spaces.answers["ages"]
    assert document["next_promoted"] == 16 * ages["3"]


def test_weak_references_keep_nothing(spaces):
    dead = {name: count for name, (count, _) in heapscope.histogram(spaces, "--dead").items()}
    assert dead == spaces.answers["dead"]


def test_fields(spaces):
    pilot = fields(spaces, spaces.answers["pilot"])
    values = {"Age": 41, "licensed": True, "hours": 60000, "balance": -5, "height": 1.75,
              "home.y": 2.5, "crew[0]": None, "crew[1]": spaces.answers["copilot"]}
    assert {name: pilot[name]["value"] for name in values} == values
    assert [pilot[name]["offset"] for name in ("Age", "Name", "licensed")] == [8, 16, 24]
    text = heapscope.text("object", spaces, spaces.answers["pilot"])
    assert "Amélie 🛩" in text and "Air.Person" in text
    assert heapscope.json("object", spaces, spaces.answers["copilot"])["bytes"] == 24
    assert heapscope.json("object", spaces, spaces.answers["three"])["bytes"] == 40


def test_references_through_inline_structs(spaces):
    (incoming,) = heapscope.json("refs", spaces, spaces.answers["waypoint"])["incoming"]
    assert (incoming["address"], incoming["field"]) == (spaces.answers["route"], "[1].label")


def test_integers_tails_and_hashes():
    target = dump(program("values"))
    answers = target.answers
    keys = "kind", "name", "retained"
    assert not planted(answers, *keys) - found(target, *keys)
    assert "Tenure.String" not in heapscope.histogram(target, "--live")
    assert heapscope.json("verify", target)["faults"] == []
    shown = heapscope.json("object", target, answers["tuple"])
    assert (shown["identity_hash"], shown["length"], shown["bytes"]) == (answers["hash"], 3, 56)
    values = {row["name"]: row["value"] for row in shown["fields"] + shown["elements"]}
    assert (values["tag"], values["length"], values["[0]"]) == (answers["tuples"] - 1, 3, -7)
    assert shown["elements"][1]["type"] == "Tenure.Byte[]"
    (incoming,) = heapscope.json("refs", target, answers["tuple"])["incoming"]
    assert incoming["field"] == "[1].value"
    total = heapscope.text("query", target, 'SELECT sum(tag) FROM "Lisp.Tuple"')
    assert str(sum(range(answers["tuples"]))) in total.replace(",", "")
    (suspect,) = heapscope.json("report", target)["suspects"]
    assert (suspect["type"], suspect["count"]) == ("Lisp.Tuple", answers["tuples"])


def test_intern_pool(spaces):
    (duplicate,) = heapscope.json("strings", spaces)["duplicates"]
    assert (duplicate["value"], duplicate["count"], duplicate["interned"]) == ("Orly", 2, True)


def test_core_at_the_heap_limit():
    core = dump(program("exhaust"))
    largest = heapscope.json("roots", core)["roots"][0]
    assert largest["name"] == "pages"
    assert 0.98 * core.answers["limit"] < largest["retained"] <= core.answers["limit"]
    assert "no room for 1016 bytes of Log.Page" in heapscope.text("info", core)


@contextlib.contextmanager
def frozen(process):
    """Runs a moment, then stays stopped at whatever instruction each thread has reached."""
    time.sleep(0.01)
    process.child.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        process.child.send_signal(signal.SIGCONT)


def answered_at_random_instant(process, path, kept="Churn.Kept", in_hand=0):
    """Whether a dump gave an answer, which must be right. Else it must name the collection."""
    with frozen(process):
        core = take(process, path)
        done = heapscope.run("verify", core, "--json", status=(0, 1, 3))
        if done.returncode:
            assert "collection" in done.stderr
            return False
        assert json.loads(done.stdout)["faults"] == []
        assert 0 <= heapscope.histogram(core, "--live")[kept][0] - core.answers["kept"] <= in_hand
        return True


@pytest.mark.parametrize("wanted", [5, pytest.param(200, marks=pytest.mark.soak)])
@pytest.mark.slow
def test_any_instant_of_allocation_can_be_walked(wanted, tmp_path):
    with start(tenure.program("churn")) as process:
        for _ in range(wanted):
            assert any(answered_at_random_instant(process, tmp_path / "core") for _ in range(50))


@pytest.mark.parametrize("wanted", [3, pytest.param(100, marks=pytest.mark.soak)])
@pytest.mark.slow
def test_any_instant_of_allocating_old_can_be_walked(wanted, tmp_path):
    with start(tenure.program("unswept", "restless")) as process:
        for _ in range(wanted):
            assert any(answered_at_random_instant(process, tmp_path / "core", "Unswept.Entry", 20)
                       for _ in range(50))


@pytest.mark.parametrize("each", [2, pytest.param(20, marks=pytest.mark.soak)])
@pytest.mark.slow
def test_a_dump_amid_collections_is_right_or_says_so(each, tmp_path):
    answered = Counter()
    with start(tenure.program("churn", "collect")) as process:
        while min(answered[True], answered[False]) < each and answered.total() < 200 * each:
            answered[answered_at_random_instant(process, tmp_path / "core")] += 1
    assert answered[True] >= each and answered[False] >= each


def patched(target, tmp_path, offset, layout, value):
    """A copy with one field of the descriptor changed."""
    data = bytearray(target.path.read_bytes())
    places = [match.start() for match in re.finditer(re.escape(MAGIC + b"\2\0\0\0"), data)]
    assert places
    for place in places:
        struct.pack_into(layout, data, place + offset, value)
    (tmp_path / "core").write_bytes(data)
    return tmp_path / "core"


@pytest.mark.parametrize("offset, value, message", [
    (VERSION_AT, 3, "descriptor version 3"),
    (BLOCK_SIZE_AT, 0, "damaged libtenure descriptor"),
])
def test_a_bad_descriptor_is_refused(spaces, tmp_path, offset, value, message):
    core = patched(spaces, tmp_path, offset, "<I", value)
    assert message in heapscope.run("types", core, status=heapscope.NO_ANSWER).stderr


def test_the_shortest_descriptor_of_version_1_is_read(spaces, tmp_path):
    core = patched(spaces, tmp_path, VERSION_AT, "<Q", 1 | 464 << 32)
    assert heapscope.json("roots", core)["roots"] == heapscope.json("roots", spaces)["roots"]


def test_moving_objects_give_no_complete_answer(spaces, tmp_path):
    core = patched(spaces, tmp_path, STATE_AT, "<I", 2)
    assert "collection" in heapscope.run("roots", core, status=(1, 3)).stderr


def test_missing_handles_make_no_garbage(spaces, tmp_path):
    core = patched(spaces, tmp_path, HANDLES_AT, "<Q", 8)
    document = heapscope.json("generations", core, status=heapscope.PARTIAL)
    assert {space["garbage"] for space in document["spaces"]} == {None}


def test_demo(tmp_path):
    shop = program("shop")
    with start(shop) as process:
        answers = process.answers
    report = subprocess.run([ROOT / "scripts/demo", heapscope.PATH, *shop.argv, tmp_path / "core"],
                            env=heapscope.ENVIRONMENT, capture_output=True, text=True, check=True)
    for text in (answers["roots"][0]["name"], answers["roots"][1]["name"],
                 answers["duplicate"]["value"], "ragmentation", "Shop.Receipt", "499"):
        assert text in report.stdout
    words = " ".join(report.stdout.split())
    for function in ("fill_cart", "take_orders", "issue_receipts"):
        assert f"allocated in {function}, shop.c:" in words


def test_the_example_in_the_guide(tmp_path):
    guide = (ROOT / "docs/runtime.md").read_text()
    (tmp_path / "person.c").write_text(re.search(r"```c\n(.*?)```", guide, re.DOTALL)[1])
    subprocess.run(["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/runtime",
                    "person.c", make("build/libtenure.a"), "-o", "person"],
                   cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "person"], text=True)
    assert printed.startswith("Ada") and printed in guide


@pytest.mark.parametrize("compiler, standard", [("g++", "c++11"), ("clang++", "c++20")])
@pytest.mark.slow
def test_the_header_in_cplusplus(compiler, standard, tmp_path):
    subprocess.run([tool(compiler), f"-std={standard}", "-O2", "-Wall", "-Wextra", "-Wshadow",
                    "-Werror", f"-I{ROOT}/runtime", ROOT / "tests/tenure/support/program.cc",
                    make("build/libtenure.a"), "-o", tmp_path / "program"], check=True)
    subprocess.run([tmp_path / "program"], env={"TENURE_VERIFY": "1"}, check=True)


@pytest.mark.parametrize("setting, message", [
    ("TENURE_HEAP_LIMIT=12X", "TENURE_HEAP_LIMIT is '12X'"),
    ("TENURE_PROMOTION_AGE=16", "from 1 to 15"),
    ("TENURE_HEAP_LIMIT=1M TENURE_DUMP_AT_LIMIT=1", "under a heap limit of 1048576"),
])
def test_settings_from_the_environment(setting, message, tmp_path):
    done = subprocess.run(["prlimit", "--core=0", "env", *setting.split(), *program("shop").argv],
                          cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode and message in done.stderr
