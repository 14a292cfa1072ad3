"""Graphviz and flame graph output, and that a dump's names stay text in every form."""

import json
import re
import xml.etree.ElementTree

import pytest

from support import heapscope, hostile, tool
from support.project import output


def drawn_texts(path):
    drawing = xml.etree.ElementTree.fromstring(output(tool("dot"), "-Tsvg", path))
    return [text.text for text in drawing.iter("{http://www.w3.org/2000/svg}text")]


def test_graphviz_draws_the_path(one_basics, scratch):
    treasure = one_basics.answers["paths"]["treasure"]
    heapscope.run("why", one_basics, treasure, "-o", scratch / "why.dot")
    assert {"static Corpus.Paths.Head", "a chain of 49,999", "Next", "Payload", "Corpus.Treasure",
            treasure} <= set(drawn_texts(scratch / "why.dot"))


def test_folded_stacks_add_up_to_the_retained_sizes(one_basics, scratch):
    heapscope.run("top", one_basics, "-o", scratch / "top.folded")
    totals = {}
    for line in (scratch / "top.folded").read_text().splitlines():
        frames, _, size = line.rpartition(" ")
        totals[frames.split(";")[0]] = totals.get(frames.split(";")[0], 0) + int(size)
    for planted in (one_basics.answers["roots"]["cache"], one_basics.answers["paths"]["list"]):
        assert totals[f"static {planted['name']}"] == planted["retained"]


def test_a_form_is_refused_for_another_command(one_basics, scratch):
    done = heapscope.run("top", one_basics, "-o", scratch / "x.dot", status=2)
    assert "only 'why'" in done.stderr
    assert not (scratch / "x.dot").exists()


@pytest.mark.parametrize("name, escaped", [
    (hostile.NAME, hostile.NAME.replace("\x1b", "\\x1b")),
    ("\u200b\u206aé", "\\u200b\\u206aé"),
], ids=["markup", "invisible"])
def test_names_stay_text(name, escaped, one_basics, scratch):
    renamed = hostile.rename_type(one_basics, scratch / "core", new=name)
    treasure = one_basics.answers["paths"]["treasure"]
    shown = "Corpus." + escaped
    assert heapscope.json("object", renamed, treasure)["type"] == "Corpus." + name
    assert heapscope.text("object", renamed, treasure, "--json").replace("\n", "").isprintable()
    assert heapscope.json("objects", renamed, shown)["objects"][0]["address"] == treasure
    text = heapscope.text("why", renamed, treasure)
    assert shown in text and text.replace("\n", "").isprintable()
    heapscope.run("why", renamed, treasure, "-o", scratch / "why.dot")
    assert shown in drawn_texts(scratch / "why.dot")
    heapscope.run("top", renamed, treasure, "-o", scratch / "top.folded")
    assert (scratch / "top.folded").read_text("utf-8") == shown.replace(";", ",") + " 24\n"
    heapscope.run("object", renamed, treasure, "-o", scratch / "object.html")
    texts = re.search(r'{"texts":(.*),\n', (scratch / "object.html").read_text("utf-8"))[1]
    assert shown in json.loads(texts)
