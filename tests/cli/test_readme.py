"""The README's examples, and the links of all pages."""

import re
import shlex

import pytest

from support import ROOT, dotnet, dump, heapscope

README = (ROOT / "README.md").read_text()


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")],
                         ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_page_is_listed():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in README] == []


def test_the_examples(scratch):
    (scratch / "app.core").symlink_to(dump(dotnet.web("leak", 2000)).path)
    commands = re.findall(r"^heapscope .*#", README, re.M)
    assert len(commands) == 3
    printed = [heapscope.text(*shlex.split(line, comments=True)[1:], cwd=scratch)
               for line in commands]
    assert (scratch / "leak.html").exists()

    def shape(text):
        return re.sub(r"0x\w+|[\d.,]+%?( [KM]iB)?|\s", "", text)

    shown = README.partition("$ heapscope app.core\n")[2].partition("\n...\n")[0]
    assert shown and shape(printed[0]).startswith(shape(shown))
