"""The totals of each allocator, against what the allocator itself counts."""

import signal

import pytest

from support import dotnet, dump, heapscope, malloc, published, settle, start, take
from support.heapscope import COMPLETE, PARTIAL

PAGE, MIB = 4096, 1 << 20
# Debian's testing suite changes under us, so it is left to the soak.
GLIBCS = ["host", "static", "glibc-2.17", "glibc-2.28", "glibc-2.34", "glibc-2.39",
          pytest.param("glibc-testing", marks=pytest.mark.soak)]
# libc's own: a tcache and a TLS table for each of four threads, and a few more.
MOST_OWN_CHUNKS = 14


def read(*target):
    return heapscope.json("native", *target, status=(COMPLETE, PARTIAL))["malloc"]


def read_live(*arguments, **options):
    with start(malloc.program("mixed", *arguments, **options)) as process:
        settle(process)
        return read("-p", process.pid), process.answers


def check_glibc(found, answers):
    # The count of mapped bytes in 2.43 gains 16 with each realloc().
    drift = answers["total"] % PAGE if answers["total"] % PAGE <= 32 else 0

    assert (found["allocator"], found["arenas"]) == ("glibc", 4)
    assert (found["used"] + drift, found["free"]) == \
        (answers["total"] - answers["free"], answers["free"])
    assert 0 <= found["chunks"] - answers["kept"] <= MOST_OWN_CHUNKS


@pytest.mark.parametrize("variant", GLIBCS)
@pytest.mark.parametrize("option", ["large", "no-brk", "sbrk"])
def test_glibc_equals_mallinfo(option, variant):
    check_glibc(*read_live(option, variant=variant))


@pytest.mark.parametrize("variant", ["host", GLIBCS[-1]])
@pytest.mark.parametrize("setting", ["tcache_count=0", "tcache_max=100000", "hugetlb=1",
                                     "hugetlb=2", "mmap_max=0"])
def test_glibc_tunables(setting, variant):
    check_glibc(*read_live("large", variant=variant,
                           env={"GLIBC_TUNABLES": f"glibc.malloc.{setting}"}))


@pytest.mark.parametrize("kind", ["gcore", "kernel"])
@pytest.mark.parametrize("option", ["usual", "no-brk"])
def test_glibc_in_cores(option, kind):
    core = dump(malloc.program("mixed", option), kind)
    check_glibc(read(core), core.answers)


def test_glibc_in_a_snapshot(scratch):
    with start(malloc.program("mixed")) as process:
        heapscope.run("snapshot", "-p", process.pid, "-o", scratch / "snapshot")
    check_glibc(read(scratch / "snapshot"), process.answers)


@pytest.mark.parametrize("allocator", ["glibc", "musl"])
def test_dump_without_libcs_data_agrees_with_a_live_read(allocator, scratch):
    with start(published.on_musl("basics") if allocator == "musl"
               else dotnet.scenario("basics")) as process:
        settle(process)
        # Or else the compiler goes on allocating between the two reads.
        process.child.send_signal(signal.SIGSTOP)
        core = take(process, scratch / "core", "heap")
        live, dumped = read("-p", process.pid), read(core)

    assert live["allocator"] == dumped["allocator"] == allocator
    # Without libc's counters, a mapped chunk that lies between two other mappings is missed.
    assert live["used"] * 0.99 - (256 << 10) <= dumped["used"] <= live["used"] * 1.01
    assert dumped["chunks"] == pytest.approx(live["chunks"], rel=0.01)
    assert heapscope.json("verify", core)["malloc"]["fault_count"] == 0


@pytest.mark.parametrize("variant", ["musl", "musl-static"])
def test_musl_has_exactly_the_chunks_that_were_kept(variant):
    found, answers = read_live("large", variant=variant)

    assert (found["allocator"], found["chunks"]) == ("musl", answers["kept"])
    assert answers["kept_bytes"] < found["used"] < 1.1 * answers["kept_bytes"]


@pytest.mark.parametrize("allocator, variant, library", [
    ("jemalloc", "host", "libjemalloc.so.2"), ("jemalloc", "jemalloc", ""),
    ("jemalloc", "jemalloc-static", ""), ("tcmalloc", "host", "libtcmalloc_minimal.so.4"),
    ("tcmalloc", "tcmalloc", ""), ("tcmalloc", "tcmalloc-static", ""),
    ("mimalloc", "host", "libmimalloc.so.2")])
def test_replacement_is_named_with_its_total(allocator, variant, library):
    found, answers = read_live("large", variant=variant, env={"LD_PRELOAD": library})
    least, most = {"jemalloc": (-MIB, 0), "tcmalloc": (0, 12 * MIB), "mimalloc": (0, 0)}[allocator]

    assert (found["allocator"], found["used"]) == (allocator, None)
    assert least <= found["total"] - answers["total"] <= most


def test_replacement_that_is_loaded_but_not_used_is_not_the_allocator():
    check_glibc(*read_live(env={"LD_PRELOAD": "libc.so.6 libmimalloc.so.2"}))
