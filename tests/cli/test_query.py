"""`query`, and CSV files. test_recipes.py has the common questions."""

import csv
import re
import sqlite3

import pytest

from support import ROOT, dotnet, dump, heapscope, hostile, tenure, webhooks
from support.heapscope import NO_ANSWER, PARTIAL, USAGE
from support.terminal import Terminal
from support.webhooks import PLAIN, SIGNED

PROMPT = "heapscope> "
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture(scope="module")
def service():
    return webhooks.service()


def rows(target, sql, *options, **more):
    return heapscope.json("query", target, sql, *options, **more)["rows"]


def records(target, sql):
    answer = heapscope.json("query", target, sql)
    return [dict(zip(answer["columns"], row)) for row in answer["rows"]]


def refusal(target, sql, status=USAGE, **options):
    done = heapscope.run("query", target, sql, status=status, **options)
    assert done.stdout == ""
    return done.stderr


def test_fields_are_columns_with_their_values(service):
    hook, = records(service, "SELECT * FROM Webhook WHERE Id = 20")
    body, subscriber = hook.pop("Body"), hook.pop("Subscriber")

    assert hook == {"this": service.answers["first"], "Tenant": "acme", "Id": 20, "Tag": None,
                    "State": "Failed", "Window.First": 20, "Window.Last": -20, "Cost": 0.25,
                    "Created": "2024-03-02T08:00:00Z", "Timeout": 1.5}
    assert rows(service, f"SELECT length FROM objects WHERE address = {body}") == [[200]]
    assert rows(service, f"SELECT Address, Type, type(this) FROM Subscriber WHERE this = "
                         f"{subscriber}") == [["https://example.com/0", "http",
                                               "Corpus.Hooks.Subscriber"]]


@pytest.mark.parametrize("name, count", [
    ("webhook", len(PLAIN)), ("Hooks.Webhook", len(PLAIN)), ('"Corpus.Hooks.Webhook"', len(PLAIN)),
    ("instanceof Corpus.Hooks.Webhook", len(PLAIN) + len(SIGNED)), ("Group", 11), ("Group[]", 1),
    ("Queue<Webhook>", 1), ("Dictionary<String, Profile> AS d", 1), ("Template", 2),
    ("Dictionary<string,Profile>", 1), ("Hooks.Webhook WHERE Webhook.Id < 3", 3),
    ("INSTANCEOF Webhook WHERE webhook.Id >= 1020", len(SIGNED)),
    ('Hooks.Webhook WHERE "Hooks.Webhook".Id < 3', 3),
    ("Hooks.Webhook w, Webhook WHERE w.Id = Webhook.Id", len(PLAIN)),
    ("Subscriber s, Group g WHERE s.Type IS NOT DISTINCT FROM s.Type", 55),
    ("(SELECT 1, 2 FROM /* FROM x */ Group ORDER BY 1, 2), Group", 121),
])
def test_ways_to_name_a_table(name, count, service):
    assert rows(service, f"SELECT count(*) FROM {name}") == [[count]]


@pytest.mark.parametrize("sql, status, advice", [
    ("SELECT * FROM Wbehook", NO_ANSWER, "did you mean Corpus.Hooks.Webhook?"),
    ("SELECT * FROM frame", NO_ANSWER, "did you mean frames"),
    ("SELECT instanceof(this, 'Profil') FROM Group", NO_ANSWER, "mean Corpus.Hooks.Profile"),
    ("SELECT * FROM Array", NO_ANSWER, "FROM INSTANCEOF Array has"),
    ("SELECT * FROM INSTANCEOF IDisposable", NO_ANSWER, "interfaces are not known"),
    ("SELECT * FROM <>c", USAGE, "syntax error"),
    ('SELECT * FROM "<>c"', USAGE, "give more of the name: Corpus.Hooks.Dispatcher+<>c, "),
    ("SELECT * FROM Group, GROUP", USAGE, "differ only in letter case"),
    ("SELECT Tenent FROM Webhook", USAGE, "did you mean Tenant?"),
    ('SELECT "Tenent" FROM Webhook', USAGE, "did you mean Tenant?"),
    ("SELECT Window.First FROM Webhook", USAGE, 'did you mean "Window.First"'),
    ("SELECT Subscriber.Type FROM Webhook", USAGE, "field(this, 'Subscriber.Type')"),
    ("SELECT Group FROM Subscriber", USAGE, "double quotes"),
    ("SELECT retianed(this) FROM Webhook", USAGE, "did you mean retained"),
    ("SELECT bytes(Tenant) FROM Webhook", USAGE, "ref(this, 'FIELD')"),
    ("SELECT field(this, 'Body[x]') FROM Webhook", USAGE, "not a path"),
    ("SELECT * FROM entries", USAGE, "table function"),
    ("SELECT 'a' REGEXP '('", USAGE, "nmatched"),
    ("SELECT 1; SELECT 2", USAGE, "one statement"),
    (" ; ", USAGE, "one statement"),
])
def test_a_mistake_gets_advice(sql, status, advice, service):
    assert advice in refusal(service, sql, status)


def test_a_comparison_that_cannot_hold_gets_a_warning(service):
    def warnings(condition):
        sql = f"SELECT count(*) FROM Webhook WHERE {condition}"
        return " ".join(heapscope.json("query", service, sql)["warnings"])

    assert "such as 'Corpus.Hooks.Webhook'" in warnings("type = 'Webhook'")
    assert "a name, not a number" in warnings("generation >= 2")
    assert "without quotes" in warnings(f"Tag = '{service.answers['first']}'")
    assert not warnings("type = 'Corpus.Hooks.Webhook' AND generation = 'gen2' AND Tag = '0x10'")


def test_reals_keep_every_digit(service, scratch):
    sql = "SELECT 0.1 + 0.2, 0.1, 1e300 / 3"
    heapscope.run("query", service, sql, "-o", scratch / "o.csv")

    assert rows(service, sql) == [[0.1 + 0.2, 0.1, 1e300 / 3]]
    assert read_csv(scratch / "o.csv")[1] == [repr(0.1 + 0.2), "0.1", repr(1e300 / 3)]


def test_a_large_whole_decimal_keeps_every_digit():
    core = dump(dotnet.scenario("readings"))
    sql = "SELECT field({0}, 'Most'), field({0}, 'Total')".format(core.answers["invoice"])

    assert rows(core, sql) == [["79228162514264337593543950335", -0.05]]


def test_a_mistyped_field_in_a_path_gets_a_warning(service):
    answer = heapscope.json("query", service,
                            "SELECT DISTINCT field(this, 'Subscriber.Adress') FROM Webhook")

    assert answer["rows"] == [[None]] and "did you mean Address?" in answer["warnings"][0]
    # Only some of the tags are subscribers.
    assert heapscope.json("query", service,
                          "SELECT field(this, 'Tag.Type') FROM Webhook")["warnings"] == []


@pytest.mark.parametrize("sql", [
    "ATTACH 'made' AS other", "VACUUM INTO 'made'", "CREATE TABLE t(a)", "DELETE FROM Webhook",
    "PRAGMA query_only = 0", "SELECT 1; ATTACH 'made' AS other", "EXPLAIN ATTACH 'made' AS other",
    "EXPLAIN PRAGMA temp_store_directory = '.'", "SELECT load_extension('made')",
    "SELECT fts3_tokenizer('simple')", "SELECT writefile('made', 'text')",
    "WITH t AS (SELECT 1) UPDATE Webhook SET Id = 0", "SELECT * FROM pragma_database_list",
    "WITH t AS (SELECT 1) UPDATE sqlite_master SET name = 'x'",
])
def test_a_query_only_reads(sql, service, scratch):
    message = refusal(service, sql, cwd=scratch)

    assert re.search("only read|one statement|no such function|may not be modified", message)
    assert list(scratch.iterdir()) == []


def test_the_authorizer_refuses_what_begins_like_a_query(service):
    for sql in ("EXPLAIN ATTACH 'x' AS y", "SELECT load_extension('x')", "EXPLAIN PRAGMA encoding"):
        assert "cannot write, attach a database or load an extension" in refusal(service, sql)


# "+column" hides a column from the plan, so SQLite then does the work itself.
@pytest.mark.parametrize("sql", [
    "SELECT {}Tag, count(*), max(Id) FROM INSTANCEOF Webhook GROUP BY 1",
    "SELECT {}State, count(*) FROM Webhook WHERE Id % 7 GROUP BY 1 ORDER BY 1",
    "SELECT {}text, count(*) FROM String GROUP BY 1",
    "SELECT {}type, count(*), sum(bytes) FROM objects GROUP BY 1",
    "SELECT this FROM Webhook ORDER BY {}Tenant",
    "SELECT this FROM Webhook ORDER BY {}Tag DESC",
    "SELECT this FROM Webhook ORDER BY {}Tag NULLS LAST",
    "SELECT {}Tenant, count(*) FROM Webhook GROUP BY 1 ORDER BY 2 DESC",
    "SELECT count(*), min(this) FROM objects WHERE {}type LIKE '%hook%'",
    "SELECT count(*) FROM objects WHERE {}type GLOB '*[[]]'",
    "SELECT count(*) FROM objects WHERE {}type = 'system.string' COLLATE NOCASE",
    "SELECT count(*) FROM objects WHERE {}type IN (SELECT name FROM types WHERE count < 9)",
    "SELECT count(*) FROM Webhook w, objects o WHERE w.Id = 9 AND {0}o.address > w.this "
    "AND {0}o.address <= w.Body + 4096",
    "SELECT count(*) FROM Group g, objects o WHERE {}o.address IN (g.this, g.this + 1, -8)",
    "SELECT count(*) FROM Group g CROSS JOIN objects o WHERE {}o.address = g.this * 1.0",
    "SELECT count(*) FROM Group g CROSS JOIN refs WHERE {}source = CAST(g.this AS REAL)",
    "SELECT a.Id, count(b.this) FROM Webhook a LEFT JOIN Webhook b ON {}b.Tag = a.Tag "
    "WHERE a.Id < 9 GROUP BY 1",
    "SELECT a.Id, (SELECT group_concat(Tenant) FROM (SELECT Tenant FROM Webhook b WHERE "
    "{0}b.State = a.State ORDER BY {0}Tenant)) FROM Webhook a WHERE a.Id < 4",
    "SELECT count(*) FROM Webhook WHERE {}Tenant IN ('acme', 'none', 'initech')",
    "SELECT count(*) FROM Group[] g, entries(g.this) WHERE {0}position = 1 OR {0}key = 2",
    "SELECT count(*) FROM Subscriber s, refs WHERE {0}source = s.this OR {0}target = s.this",
    "SELECT count(*) FROM threads t CROSS JOIN frames f WHERE {}f.tid = t.tid",
])
def test_what_is_pushed_down_changes_no_answer(sql, service):
    pushed = rows(service, sql.format(""))

    assert any(row[-1] for row in pushed)
    assert pushed == rows(service, sql.format("+"))


def test_a_join_converts_text_as_sqlite_does(service):
    sql = ("SELECT count(*) FROM (SELECT '7' AS n UNION SELECT ' 8.0' UNION SELECT 'x' UNION "
           "SELECT 9.0 UNION SELECT NULL) t CROSS JOIN Webhook w WHERE w.Id = t.n")
    with sqlite3.connect(":memory:") as own:
        own.execute("CREATE TABLE Webhook(Id NUMERIC)")
        own.executemany("INSERT INTO Webhook VALUES (?)", [[n] for n in PLAIN])
        assert rows(service, sql) == [list(own.execute(sql).fetchone())] == [[3]]


def test_filters_are_pushed_down(service):
    def plan(sql):
        return " ".join(row[-1] for row in rows(service, f"EXPLAIN QUERY PLAN {sql}"))

    assert plan("SELECT * FROM objects WHERE address = 8").endswith(":=")
    assert plan("SELECT * FROM objects WHERE type = 'x'").endswith(":t")
    assert "B-TREE" not in plan("SELECT Tenant, count(*) FROM Webhook GROUP BY 1")
    assert "GROUP" not in plan("SELECT Tenant, count(*) FROM Webhook GROUP BY 1 ORDER BY 2 DESC")
    assert "B-TREE" in plan("SELECT +Tenant, count(*) FROM Webhook GROUP BY 1")


def test_grouping_a_large_heap_on_several_threads():
    core = dump(dotnet.scenario("mixed", 5000))
    sql = "SELECT {}Status, count(*), min(this), max(Customer) FROM Order GROUP BY 1"
    grouped = rows(core, sql.format(""), "--jobs", 3)

    assert grouped == rows(core, sql.format("+"), "--jobs", 1)
    assert sum(row[1] for row in grouped) == 5 * (5000 + core.answers["expired"])


@pytest.mark.parametrize("table, command, key", [
    ("types", ["types"], "types"), ("retained_types", ["types", "--retained"], "types"),
    ("roots", ["roots"], "roots"), ("loaders", ["loaders"], "loaders"),
    ("owners", ["owners"], "owners"), ("threads", ["stacks"], "threads")])
def test_a_commands_table_is_served_as_it_is(table, command, key, service):
    native = ["--native"] * (table == "owners")
    answer = heapscope.json("query", service, f"SELECT * FROM {table}", *native)
    listed = heapscope.json(command[0], service, *command[1:])[key]

    assert answer["rows"] and answer["rows"] == [[row[column] for column in answer["columns"]]
                                                 for row in listed]


def test_the_page_names_every_table_and_column(service):
    page = (ROOT / "docs/queries.md").read_text().split("## Other tables")[1].split("## ")[0]
    tables = re.findall(r"^\| `(\w+)(\(ADDRESS\))?`.*? \| (`.*?)[;|]", page, re.M)

    assert len(tables) >= 10
    for name, argument, columns in tables:
        answer = heapscope.json("query", service, f"SELECT * FROM {name}{argument and '(0)'}")
        assert answer["columns"] == re.findall(r"`(\w+)`", columns), name


def test_entries(service):
    windows = service.answers["windows"]

    assert rows(service, f"SELECT * FROM entries({windows})") == [[0, 7, "{First = 1, Last = 2}"]]
    assert rows(service, f"SELECT value FROM entries('{windows}', 'Last')") == [[2]]
    assert rows(service, "SELECT value FROM Group[] g, entries(g.this, 'Name')") == [
        [name] for name in service.answers["groups"]]
    assert rows(service, "SELECT field(this, '[1].Name'), field(this, '[11]') FROM Group[]") == [
        ["=1+1", None]]
    unknown = heapscope.json("query", service, f"SELECT * FROM entries({service.answers['first']})",
                             status=PARTIAL)
    assert "Webhook: it is not a collection" in unknown["warnings"][0]


def test_a_pattern_matches_characters(service):
    assert rows(service, "SELECT Name FROM Group WHERE Name REGEXP '^gr..e .{3}$'") == [
        ["größe 日本語"]]


def test_a_set_retains_what_its_members_share(service):
    (alone, together), = rows(service, "SELECT sum(retained), retained_set(this) FROM Webhook")
    whole, = rows(service, "SELECT retained FROM retained_types WHERE name LIKE '%.Webhook'")

    assert [together] == whole and together >= alone
    assert rows(service, "SELECT retained_set(this), sum(retained) FROM Group WHERE 0") == [
        [0, None]]


def test_a_sum_is_never_shown_as_an_address(service):
    first = service.answers["first"]

    assert rows(service, f"SELECT {first}, sum({first}), sum({first}) AS total") == [
        [int(first, 16)] * 3]
    assert rows(service, "SELECT min(this), sum(this), sum(this) AS total FROM Webhook "
                         "WHERE Id = 20") == [[first, int(first, 16), int(first, 16)]]


def test_text_has_every_column_and_says_what_it_left_out(service):
    wide = heapscope.text("query", service, "SELECT " + ", ".join(map(str, range(100, 140))))

    assert wide.split()[40:] == [str(n) for n in range(100, 140)]
    assert "and more" in heapscope.text("query", service, f"{ENDLESS} SELECT * FROM n")
    assert "\x1b" not in heapscope.text("query", service, "SELECT Name FROM Group")


def test_a_damaged_dump_gives_a_partial_answer(service, scratch):
    cut = webhooks.damaged(service, scratch / "core")
    answer = heapscope.json("query", cut, "SELECT DISTINCT live FROM Webhook", status=PARTIAL)
    assert answer["warnings"] and [None] in answer["rows"] and [0] not in answer["rows"]
    assert rows(cut, "SELECT 1") == [[1]]


def test_a_cut_hprof_file_gives_partial_threads_and_classes(scratch):
    whole = webhooks.service("hprof").path.read_bytes()
    cut = scratch / "cut.hprof"
    cut.write_bytes(whole[:len(whole) * 9 // 10])

    for table in ("threads", "frames"):
        assert heapscope.json("query", cut, f"SELECT * FROM {table}", status=PARTIAL)["warnings"]
    assert heapscope.json("object", cut, "java.lang.String", status=PARTIAL)["classes"]


def test_a_type_with_a_hostile_name(one_basics, scratch):
    core = hostile.rename_type(one_basics, scratch / "core")
    name = "Corpus." + hostile.NAME

    assert rows(core, 'SELECT DISTINCT type FROM "{}"'.format(name.replace('"', '""'))) == [[name]]
    assert "\x1b" not in refusal(core, 'SELECT * FROM "Corpus.;<i>|&"', NO_ANSWER)


def test_a_c_program():
    core = dump(tenure.program("growing"))
    count = heapscope.json("types", core)["objects"]

    assert rows(core, "SELECT count(*), count(summary(address)) FROM objects") == [[count, count]]
    assert rows(core, "SELECT count(*) > 0 FROM frames WHERE function = 'main'") == [[1]]
    chunk, = rows(core, "SELECT type FROM objects WHERE type LIKE 'malloc%' LIMIT 1", "--native")
    assert rows(core, f'SELECT this, live, entry_count(this), loader(this) FROM "{chunk[0]}"',
                "--native")


def test_the_shell_takes_a_statement_as_it_stands(service, scratch):
    script = ("select 'a|b' || \"Name\", (1 | 2) FROM Group LIMIT 1 | tr a-z A-Z\n"
              "query --limit 1 SELECT count(*) FROM Webhook WHERE Id < 5 AND Tenant <> '#';\n"
              "query 'SELECT 40 + 2' | tail -1\n"
              "SELECT Id FROM Webhook WHERE Id > 1018 -o ids.csv\n"
              "SELECT 7 AS n --json | grep -c rows\n")
    lines = heapscope.text("shell", service, input=script, cwd=scratch).splitlines()

    assert lines[1].split() == ["A|BSTAFF", "3"] and lines[3:] == ["5", "42", "1"]
    assert (scratch / "ids.csv").read_text() == '"Id"\n1019\n'


def test_completion_and_ctrl_c(service, scratch):
    terminal = Terminal(scratch, "shell", service)
    terminal.until(PROMPT)
    terminal.type("SELECT count(*) FR\tSignedW\t WHERE Sig\t = 's1049' AND entry_c\tBody) = 200\n")
    assert re.search(r"count\(\*\)\S*\r\n *1\r\n$", terminal.until("\r\n1\r\n"))
    terminal.until(PROMPT)
    # Ctrl-A and Ctrl-F put the cursor before FROM.
    terminal.type("SELECT  FROM Subscriber LIMIT 1\x01" + "\x06" * 7 + "Ad\t, Gr\t\n")
    terminal.until("https://example.com/0")
    terminal.until(PROMPT)

    terminal.type(f"{ENDLESS} SELECT count(*) FROM n\n")
    terminal.until("Running the query")
    terminal.type("\x03")
    terminal.until("interrupted")
    terminal.until(PROMPT)
    terminal.type("SELECT 6 * 7\n")
    terminal.until("42")
    terminal.until(PROMPT)
    terminal.type("quit\n")
    assert terminal.status() == 0


def read_csv(path, **options):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **options))


@pytest.mark.parametrize("command", [["types"], ["roots"], ["owners"], ["objects", "Webhook"]])
def test_csv_has_the_rows_of_json(command, service, scratch):
    heapscope.run(command[0], service, *command[1:], "-o", scratch / "out.csv")
    header, *lines = read_csv(scratch / "out.csv")
    spelled = {"True": "true", "False": "false"}

    assert [dict(zip(header, line)) for line in lines] == [
        {key: "" if value is None else spelled.get(str(value), str(value))
         for key, value in row.items()}
        for row in heapscope.json(command[0], service, *command[1:])[command[0]]]


def test_csv_never_has_a_formula(service, scratch):
    heapscope.run("query", service, "SELECT Name AS '=name', -1 FROM Group",
                  "-o", scratch / "o.csv")
    header, *lines = read_csv(scratch / "o.csv")

    assert header == ["'=name", "'-1"] and {number for _, number in lines} == {"-1"}
    assert [name for name, _ in lines] == [
        "staff", "'=1+1", "'+1", "'-1", "'@SUM(A1)", "' \t'=1", "a;'=1", "a\n'=1",
        'say "hi", twice', r"\x1b]0;title\x07\x1b[2J\u009b", "größe 日本語"]


@pytest.mark.parametrize("command", [["report"], ["stacks"], ["why", "Webhook"]])
def test_csv_is_refused_for_several_tables(command, service, scratch):
    done = heapscope.run(command[0], service, *command[1:], "-o", scratch / "o.csv", status=USAGE)

    assert "one table" in done.stderr and list(scratch.iterdir()) == []
