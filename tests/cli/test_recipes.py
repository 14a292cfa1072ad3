"""Each statement of docs/recipes.md gives the answer that the corpus planted."""

import re
from collections import Counter

import pytest

from support import ROOT, heapscope, webhooks
from support.webhooks import DROPPED, PLAIN, SIGNED, tenant

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = {title: re.findall(r"```sql\n(.*?)```", text, re.S)
           for title, text in re.findall(r"^### (.*?)\n(.*?)(?=^##|\Z)", PAGE, re.S | re.M)}


class Like:
    def __init__(self, pattern):
        self.pattern = pattern

    def __eq__(self, other):
        return bool(re.search(self.pattern, str(other), re.I))

    def __repr__(self):
        return f"Like({self.pattern!r})"


def tenants(numbers):
    return [list(pair) for pair in sorted(Counter(map(tenant, numbers)).items())]


def answers(kind):
    """For each recipe, the rows of each of its statements."""
    profile, header = (24, 24) if kind == "dotnet" else (16, 16)
    pictures = [header + 100_000 + 8 * i for i in range(50)]
    everyone = [*PLAIN, *SIGNED]
    plugin = "Template$" if kind == "dotnet" else r"\$Plugin$"
    return {
        "Which keys are in this cache?": [
            [[f"user-{i}", profile + pictures[i]] for i in (49, 48, 47)]],
        "Which tenant fills the queue?": [
            tenants(everyone[len(DROPPED):]), tenants(PLAIN[len(DROPPED):])],
        "What does this class retain?": [
            [[50, 50 * profile, 50 * profile + sum(pictures)]],
            [[Like(r"byte\[\]"), 50, sum(pictures)]]],
        "Which loader?": [
            [[Like(plugin), 2]],
            2 * [[Like("^0x"), Like("^[1-9]"), Like(plugin), Like(r"Dispatcher\.Templates")]]],
        "Instances of a class and its subclasses": [
            [[Like("SignedWebhook$"), len(SIGNED)], [Like(r"\WWebhook$"), len(PLAIN)]]],
        "Objects by the value of a field": [[[2], [5], [8]]],
        "A field behind other fields": [[["staff"]]],
        "Strings that match a pattern": [[[f"https://example.com/{i}"] for i in range(5)]],
        # One more is the literal.
        "Duplicated strings": [[["acme", tenants(everyone)[0][1] + 1]]],
        "Large arrays": [[[50, 100_392, Like(r"Dispatcher\.Profiles")]]],
        "Objects that retain much": [
            [[Like("Dictionary|HashMap"), pytest.approx(sum(pictures), rel=0.01)]] * 2],
        "Empty collections with room to spare": [[[Like(r"Dispatcher\.Spare"), 5000]]],
        "The classes of a package": [
            [[Like("SignedWebhook$"), len(SIGNED)], [Like(r"\WWebhook$"), len(PLAIN)]]],
        "Who points to these objects?": [
            [["subscriber", len(everyone)], ["tag", sum(i % 4 == 3 for i in everyone)]]],
        "Objects that no other object of a type refers to": [[["https://example.com/4"]]],
        "The path from a root": [
            [[Like("Queue|Deque"), Like("_array|elements")],
             [Like(r"\[\]$"), Like(r"^\[\d+\]$")], [Like("Webhook$"), None]]],
        "Garbage that is still in the dump": [[[len(DROPPED), DROPPED[-1]]]],
        "The threads that are in a method": [[[1]]],
    }


@pytest.mark.parametrize("kind", webhooks.KINDS)
def test_the_recipes(kind):
    service, expected = webhooks.service(kind), answers(kind)
    other = "-- Java" if kind == "dotnet" else "-- .NET"

    assert list(RECIPES) == list(expected)
    for title, statements in RECIPES.items():
        found = [heapscope.json("query", service, re.sub(r"^--.*\n", "", sql))["rows"]
                 for sql in statements if not sql.startswith(other)]
        assert found == expected[title], title
