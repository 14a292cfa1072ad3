"""Types, fields and statics that ordinary programs do not have, on every version."""

import pytest

from support import dotnet, dump, heapscope


@pytest.fixture(scope="module", params=dotnet.MICROSOFT)
def unusual(request):
    return dump(dotnet.scenario("unusual", runtime=request.param))


def test_pointers_odd_arrays_and_emitted_types_are_named(unusual):
    planted = unusual.answers["names"]

    assert [heapscope.json("object", unusual, address)["type"] for address in planted.values()] == \
        list(planted)


def test_fields_lead_into_generic_structs(unusual):
    fields = heapscope.json("object", unusual, unusual.answers["nest"])["fields"]
    values = {field["name"]: field["value"] for field in fields}

    assert [values[name] for name in
            ("Deep.Tag", "Deep.Value.key", "Maybe.hasValue", "Maybe.value._a", "Tuple.Item1")] == \
        [7, 1234, True, 0, 56]


def test_collectible_statics_are_named_on_the_path(unusual):
    for name, address in unusual.answers["guest"].items():
        path = heapscope.json("why", unusual, address)["paths"][0]

        assert name in [step["field"] for step in path["steps"]]


def test_statics_of_emitted_types(unusual):
    paths = heapscope.json("why", unusual, "Corpus.Unusual.Item[]")["paths"]
    names = [path["root"]["name"] for path in paths]
    names += [step["field"] for path in paths for step in path["steps"]]

    assert {f"Emitted.{name}.Shared" for name in ("Lasting", "Crowded", "Passing")} <= set(names)


def test_an_interned_string_is_held_by_the_pool(unusual):
    (path,) = heapscope.json("why", unusual, unusual.answers["interned"])["paths"]

    assert path["root"]["name"] == "interned strings"


def test_threads_have_their_roles_and_names(unusual):
    threads = heapscope.json("stacks", unusual)["threads"]
    roles = {thread["tid"]: thread["role"] for thread in threads}

    assert roles[unusual.pid] == "main"
    assert list(roles.values()).count("finalizer") == 1
    assert [row["role"] for row in threads if row["name"] == unusual.answers["thread"]] == \
        ["background"]
