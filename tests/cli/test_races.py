"""The parallel loops under ThreadSanitizer, on heaps large enough for each loop to use threads."""

import subprocess

import pytest

from support import BUILD, dotnet, dump, heapscope, java, make, start, tenure, tool
from support.project import TIMEOUT, output

pytestmark = pytest.mark.slow

RACE_FOUND = 99
# The OpenMP library loads Archer, which tells the sanitizer what its barriers and locks order.
ENVIRONMENT = {
    "TSAN_OPTIONS": f"ignore_noninstrumented_modules=1 exitcode={RACE_FOUND}",
    "OMP_NUM_THREADS": "4",
    "KMP_BLOCKTIME": "0",
}
SUM = """int main(void)
{
    int sum = 0;
#pragma omp parallel
    {
        GUARD
        sum++;
    }
    return !sum;
}
"""


def run(*argv, script=None):
    """The sanitizer's fixed layout has no room for the random addresses of newer kernels."""
    return subprocess.run([tool("setarch"), "--addr-no-randomize", *map(str, argv)], text=True,
                          input=script or "", env=heapscope.ENVIRONMENT | ENVIRONMENT,
                          capture_output=True, timeout=TIMEOUT)


@pytest.fixture(scope="module")
def built():
    tool("clang")
    make("race-build")
    return BUILD / "race/heapscope"


@pytest.mark.parametrize("guard, status", [("", RACE_FOUND), ('_Pragma("omp critical")', 0)],
                         ids=["racy", "guarded"])
def test_the_sanitizer_tells_a_race_from_a_lock(guard, status, scratch):
    (scratch / "sum.c").write_text(SUM.replace("GUARD", guard))
    output(tool("clang"), "-fopenmp", "-fsanitize=thread", "-o", scratch / "sum", scratch / "sum.c")

    assert run(scratch / "sum").returncode == status


def hprof_and_core():
    return dump(java.scenario("shop", 100_000), "hprof")


HEAPS = {
    "tenure": (lambda: dump(tenure.program("many", 2_000_000)), "Many.Value"),
    "dotnet": (lambda: dump(dotnet.scenario("mixed", 20_000)), "System.String"),
    "dense": (lambda: dump(dotnet.scenario("graph", "random", 200_000)), "System.String"),
    "jvm": (hprof_and_core, "corpus.Shop$Order"),
    "hprof": (lambda: java.hprof(hprof_and_core()), "corpus.Shop$Order"),
}


@pytest.mark.parametrize("name", HEAPS)
def test_every_stage_gives_what_one_thread_does(name, built):
    core, common = HEAPS[name][0](), HEAPS[name][1]
    address = heapscope.json("objects", core, common, "--limit", 1)["objects"][0]["address"]
    script = "\n".join(["types --live", "verify", "report", "strings", "generations", "top",
                        f"objects {common}", f"why {common}", f"refs {address}", "stacks",
                        "SELECT type, count(*), min(this) FROM objects GROUP BY 1", ""])
    done = run(built, "shell", core.path, "-j", 4, "--limit", 20, script=script)

    assert done.returncode == 0, done.stderr
    assert done.stdout == heapscope.text("shell", core, "--limit", 20, "-j", 1, input=script)


def test_copying_a_process(built):
    with start(tenure.program("many", 2_000_000)) as process:
        done = run(built, "types", "-j", 4, "-p", process.pid, "--live", "--max-pause", 600_000)

    assert done.returncode == 0, done.stderr
    assert f"{process.answers['objects']:,}" in done.stdout
