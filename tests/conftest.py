"""Which tests run, with which build of heapscope, and how those that cannot run are counted."""

import os

import pytest

pytest.register_assert_rewrite("support")

from support import Unavailable, cache, heapscope, selection  # noqa: E402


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
    cache.release()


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
