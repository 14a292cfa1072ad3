"""diff and watch."""

import gzip
import json
import signal

import pytest

from support import dotnet, heapscope, live, start, tenure


@pytest.fixture(scope="module")
def series(module_scratch):
    """Snapshots of corpus/tenure/growing.c before and after each of three rounds."""
    paths = [module_scratch / f"{i}.core" for i in range(4)]
    with start(tenure.program("growing")) as process:
        for path in paths:
            heapscope.run("snapshot", "-p", process.pid, "-o", path)
            process.ask("")
    return paths, process.answers


def by(key, rows):
    return {row[key]: row for row in rows}


def save_report(path, rows, **changes):
    census = [dict(zip(("root", "type", "count", "bytes"), row)) for row in rows]
    path.write_text(json.dumps({"format_version": 1, "complete": True, "census": census} | changes))
    return path


def test_two_dumps(series):
    paths, planted = series
    document = heapscope.json("diff", paths[0], paths[2])
    items, size = planted["round_items"], planted["item_bytes"]
    assert [(r["root"], r["type"], r["count"], r["bytes"], r["trend"])
            for r in document["growth"]] == \
        [(root, f"Growing.{name}", count, count * size, None) for root, name, count in [
            ("leak", "Entry", 2 * items), ("cache", "Entry", planted["cache_items"]),
            ("bursts", "Job", items // 2), ("backlog", "Job", -2 * items)]]
    assert by("type", document["types"])["Growing.Job"]["count"] == items // 2 - 2 * items
    assert document["bytes"] == sum(row["bytes"] for row in document["growth"])
    assert heapscope.json("diff", paths[1], paths[1])["growth"] == []


def test_a_leak_is_told_from_a_cache(series):
    document = heapscope.json("diff", *series[0])
    assert {row["root"]: row["trend"] for row in document["roots"]} == \
        {"leak": "steady", "bursts": "uneven", "cache": "levels off", "backlog": "shrinks"}
    assert set(by("root", document["level"])) == {"cache", "backlog"}
    assert "leak grew by" in heapscope.text("diff", *series[0])


def test_reports_compare_as_their_dumps_do(series, scratch):
    paths = series[0]
    heapscope.run("report", paths[0], "-o", scratch / "0.json", "--limit", 1)
    second = heapscope.text("report", paths[1], "--json")
    (scratch / "1").write_bytes(gzip.compress(second.encode()))
    mixed = heapscope.json("diff", scratch / "0.json", scratch / "1", paths[2], "-",
                           input=heapscope.text("report", paths[3], "--json"))
    assert mixed["growth"] == heapscope.json("diff", *paths)["growth"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_report_as_windows_saves_it(encoding, series, scratch):
    paths = series[0]
    text = heapscope.text("report", paths[0], "--json").replace("backlog", "Rückstand😀")
    saved = f"\ufeff{text}".replace("\n", "\r\n").encode(encoding)
    (scratch / "plain").write_text(text, "utf-8")
    (scratch / "windows").write_bytes(saved)
    expected = heapscope.json("diff", scratch / "plain", paths[1])["growth"]
    assert "Rückstand😀" in by("root", expected)
    assert heapscope.json("diff", scratch / "windows", paths[1])["growth"] == expected
    assert heapscope.json("diff", "-", paths[1], input=saved, encoding=None)["growth"] == expected


def test_an_answer_without_a_census_is_refused_with_the_cause(series, scratch):
    core = series[0][0]
    heapscope.run("types", core, "-o", scratch / "types.json")
    heapscope.run("report", core, "-o", scratch / "report.txt")
    assert "the answer of 'types'" in \
        heapscope.run("diff", scratch / "types.json", core, status=1).stderr
    assert "-o FILE.json" in heapscope.run("diff", scratch / "report.txt", core, status=1).stderr


def test_fail_over(series):
    paths, planted = series
    # The backlog's shrinking hides the leak in the total.
    leaked = 3 * planted["round_items"] * planted["item_bytes"]
    assert heapscope.json("diff", *paths, "--fail-over", leaked)["bytes"] < leaked
    heapscope.run("diff", *paths, "--fail-over", leaked - 1, status=heapscope.OVER_LIMIT)


def test_a_partial_report_makes_a_partial_answer(scratch):
    old = save_report(scratch / "old", [("r", "t", 1, 8)], complete=False)
    new = save_report(scratch / "new", [("r", "t", 1, 8), ("r", "t", 2, 16)])
    document = heapscope.json("diff", old, new, status=heapscope.PARTIAL)
    assert document["growth"][0]["bytes"] == 16 and "old" in document["warnings"][0]
    heapscope.run("diff", old, new, "--fail-over", 8, status=heapscope.OVER_LIMIT)


@pytest.mark.parametrize("rows, changes, cause", [
    ([("r", "t", -1, 8)], {}, "row 1"),
    ([("r", "t", 1, 8), ("r", None, 1, 8)], {}, "row 2"),
    ([("r", "t", 1, 2**55)] * 3, {}, "row 2"),
    ([("r", "t", 1, 2**70)], {}, "not valid JSON"),
    ([], {"census": None}, "no census"),
    ([], {"census": None, "complete": False, "warnings": ["one", "two"]}, "one. Also: two"),
    ([], {"format_version": "1"}, "format_version"),
    ([], {"format_version": 99}, "later heapscope"),
])
def test_a_bad_report_is_refused(rows, changes, cause, scratch):
    report = save_report(scratch / "bad", rows, **changes)
    done = heapscope.run("diff", report, report, status=1)
    assert cause in done.stderr and done.stdout == ""


def test_a_report_is_untrusted(scratch):
    deep = scratch / "deep"
    deep.write_text('{"census": ' + "[" * 100_000)
    assert "not valid JSON" in heapscope.run("diff", deep, deep, status=1).stderr
    text = heapscope.text("diff", save_report(scratch / "old", []),
                          save_report(scratch / "new", [("\x1b[2J%n", "\a", 1, 1 << 20)]))
    assert "%n" in text and "\x1b" not in text and "\a" not in text
    assert "only 'heapscope diff'" in heapscope.run("types", scratch / "new", status=1).stderr


def test_watch_names_the_leak_in_a_web_app_and_clears_its_cache():
    with start(dotnet.web("leak", 200, "bounded", 200)) as app, \
            live.working(app, "leak 10 bounded 10 healthy 10", 0.05):
        document = heapscope.json("watch", "-p", app.pid, "--interval", "1.5", "--count", 4,
                                  "--fail-over", "100K", status=heapscope.OVER_LIMIT)
    assert document["complete"] and len(document["samples"]) == 4
    assert document["roots"][0]["root"] == document["growth"][0]["root"] == app.answers["leak"]
    assert document["roots"][0]["trend"] in ("steady", "uneven")
    assert app.answers["bounded"] in by("root", document["level"])


def test_growth_in_a_service_is_put_down_to_its_fields(scratch):
    reports = [scratch / f"{i}.json" for i in range(3)]
    with start(dotnet.web("audit", 100)) as app:
        for report in reports:
            heapscope.run("report", "-p", app.pid, "-o", report)
            app.ask("audit 200")
    document = heapscope.json("diff", *reports)
    assert [(row["root"], row["type"], row["count"], row["trend"])
            for row in document["growth"][:3]] == \
        [(f"Web.Audit.{field}", "System.Byte[]", 400, "steady")
         for field in ("bodies", "table", "headers")]
    assert "Web.Audit.latest" in by("root", document["level"])


@pytest.mark.parametrize("ending", ["ctrl-c", "exit"])
def test_watch_tells_as_it_goes_and_answers_when_cut_short(ending):
    with start(tenure.program("growing")) as process, \
            live.running("watch", "-p", process.pid, "--interval", "0.1", "--count", 100) as child:
        assert "live, stopped for" in child.stdout.readline()
        process.ask("")
        assert any("grew by" in line and "no owner" not in line for line in child.stdout)
        if ending == "exit":
            process.child.kill()
        else:
            child.send_signal(signal.SIGINT)
        assert "Growing.Entry" in child.stdout.read()
        assert child.wait() == (heapscope.PARTIAL if ending == "exit" else 0), child.stderr.read()


@pytest.mark.parametrize("options", [["--interval", "0"], ["--interval", "nan"],
                                     ["--interval", "1x"], ["--count", "1"]])
def test_watch_checks_its_options(options):
    with start(live.subject()) as process:
        assert options[0] in heapscope.run("watch", "-p", process.pid, *options, status=2).stderr
