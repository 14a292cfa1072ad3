"""Marks that several test files use."""

import pytest

from . import dotnet


def on_runtimes(*usual: str) -> pytest.MarkDecorator:
    """For a test that does not depend on a runtime's layouts: the others are left to the soak."""
    return pytest.mark.parametrize("runtime", [
        pytest.param(runtime, marks=() if runtime in usual else pytest.mark.soak)
        for runtime in dotnet.MICROSOFT])
