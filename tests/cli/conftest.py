"""Fixtures that several files use."""

import tempfile
from pathlib import Path

import pytest

from support import BUILD, dotnet, dump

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
