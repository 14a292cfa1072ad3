"""`report` names the leak in each service of corpus/incidents, and clears the healthy ones."""

import pytest

from support import heapscope, incidents, java

JAVA_LEAKS = [each for each in incidents.ALL if (each.runtime, each.kind) == ("java", "leak")]


def each_of(chosen):
    return pytest.mark.parametrize("incident", chosen, ids=lambda incident: incident.name)


def check_verdict(incident, version=None):
    score = incidents.score(incident, incidents.dump(incident, version))
    assert not score.faults, f"{score.verdict}\nExpected: {incident.truth}"


@each_of(incidents.ALL)
def test_verdict(incident):
    check_verdict(incident)


@pytest.mark.soak
@each_of(incidents.ALL)
def test_verdict_on_other_version(incident):
    check_verdict(incident, incidents.VERSIONS[incident.runtime][1])


def suspects_of(target):
    suspects = heapscope.json("report", target)["suspects"]
    return {(suspect["owner"], suspect["type"]): suspect["count"] for suspect in suspects}


@each_of(JAVA_LEAKS)
def test_hprof_agrees_with_core(incident):
    core = incidents.dump(incident)
    expected = suspects_of(core)
    assert expected
    # The hprof file is written a moment after the core, and a backlog's consumer goes on working.
    tolerance = 0.01 if incident.drains else 0
    assert suspects_of(java.hprof(core)) == pytest.approx(expected, rel=tolerance, abs=0)
