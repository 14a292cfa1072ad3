"""A missing toolchain skips a test with the reason; with CI=true it fails the test."""

import os

import pytest

pytest.register_assert_rewrite("support")

from support import Unavailable  # noqa: E402


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Unavailable) and os.getenv("CI") != "true":
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))
