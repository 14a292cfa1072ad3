"""Fixtures that several files use, and the rules for which tests run."""

import os
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import BUILD, Unavailable, cache, dotnet, dump, heapscope, selection  # noqa: E402

COLLECTORS = {
    "server": dotnet.SERVER,
    "segments": dotnet.SEGMENTS,
    "server-segments": dotnet.SERVER | dotnet.SEGMENTS,
    # From .NET 9 on, a server starts with one heap unless it is told not to adapt.
    "server-fixed": dotnet.SERVER | {"DOTNET_GCDynamicAdaptationMode": "0"},
}
SETUPS = {runtime: (runtime, {}) for runtime in dotnet.MICROSOFT + dotnet.CONDA} | {
    f"{runtime}-{collector}": (runtime, env)
    for runtime in dotnet.MICROSOFT for collector, env in COLLECTORS.items()
    if (runtime, collector) != ("8", "server-fixed")
}


def dump_basics(setup):
    runtime, env = SETUPS[setup]
    return dump(dotnet.scenario("basics", runtime=runtime, env=env))


@pytest.fixture(scope="session", params=SETUPS)
def every_basics(request):
    """The scenario "basics" on every .NET runtime, build and collector."""
    return dump_basics(request.param)


@pytest.fixture(scope="session", params=["8", "9-segments", "10", "10-server"])
def basics(request):
    """The same on a few, for what does not depend on the runtime's layout."""
    return dump_basics(request.param)


@pytest.fixture(scope="session")
def one_basics():
    return dump_basics("10")


def scratch_folder():
    """Unlike tmp_path it is on a real disk and is not kept, which matters for dumps."""
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=BUILD) as folder:
        yield Path(folder)


scratch = pytest.fixture(scratch_folder, name="scratch")
module_scratch = pytest.fixture(scratch_folder, name="module_scratch", scope="module")


def pytest_generate_tests(metafunc):
    """Builds follow each other test by test, so that they share its dumps."""
    builds, marked = heapscope.BUILDS, metafunc.definition.get_closest_marker
    if marked("plain"):
        builds = builds[-1:]
    elif marked("slow"):
        builds = builds[:1]
    if len(heapscope.BUILDS) > 1:
        metafunc.parametrize("heapscope_build", list(enumerate(builds)), indirect=True,
                             ids=[build.parent.name for build in builds])


@pytest.fixture(autouse=True)
def heapscope_build(request, monkeypatch):
    turn, path = getattr(request, "param", (0, heapscope.PATH))
    monkeypatch.setattr(heapscope, "PATH", path)
    monkeypatch.setattr(selection, "repeated", turn > 0)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow"):
        selection.not_quick("it is slow")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol():
    yield
    if selection.leases:
        selection.leases.clear()
        cache.sweep()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing toolchain or right skips a test with the reason; with CI=true it fails the test."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(selection.LeftOut):
        report.left_out = True
    elif not call.excinfo or not call.excinfo.errisinstance(Unavailable) or \
            os.getenv("CI") == "true":
        return
    report.outcome = "skipped"
    # One place for all, so that the summary gives each reason once, with a count.
    report.longrepr = (__file__, None, str(call.excinfo.value).replace("\n", "; "))


def pytest_report_teststatus(report):
    return ("left out", "-", "LEFT OUT") if getattr(report, "left_out", False) else None
