"""`report` names the fault in each service of corpus/incidents, and clears the healthy ones."""

import pytest

from support import heapscope, incidents, java

pytestmark = pytest.mark.slow

# Of the first set's leaks, one dump settles all but these. In the three Java programs of the second
# line, the leak is driven by a loop at the start.
UNDECIDED = {"dotnet/channel-backlog", "dotnet/log-backlog", "dotnet/dataflow-stall",
             "java/guava-cache", "java/two-leaks", "java/small-leak",
             "dotnet/ef-query-cache", "java/log4j-backlog"}
# For these, no site is a line with one of the names that the verdict must have.
WITHOUT_LINE = {"dotnet/log-backlog", "dotnet/two-leaks", "dotnet/ef-query-cache",
                "java/tomcat-sessions", "java/webapp-redeploy", "java/log4j-backlog",
                "java/log4j-context"}

ON_DEFAULT = [pytest.param(each, id=each.name, marks=pytest.mark.soak if each.soak else ())
              for each in incidents.ALL]
ON_OTHERS = [pytest.param(each, version, id=f"{each.name}-{version}")
             for each in incidents.ALL for version in each.versions[1:]]


def suspects_of(report):
    return {(suspect["owner"], suspect["type"]): suspect["count"] for suspect in report["suspects"]}


def check_hprof_agrees(incident, core, report):
    # The hprof file is written a moment after the core, and a backlog's consumer goes on working.
    expected = pytest.approx(suspects_of(report), rel=0.01 if incident.drains else 0, abs=0)
    assert suspects_of(heapscope.json("report", java.hprof(core))) == expected


def check_incident(incident, version=None):
    taken = incidents.dump(incident, version)
    score = incidents.score(incident, taken)
    assert not score.faults, f"{score.verdict}\nExpected: {incident.truth}"
    if (incident.set, incident.kind) == ("first", "leak"):
        assert score.is_sure or incident.name in UNDECIDED, score.verdict
        assert score.has_line or incident.name in WITHOUT_LINE, score.verdict
    if (incident.runtime, incident.kind) == ("java", "leak"):
        check_hprof_agrees(incident, taken, score.report)


@pytest.mark.parametrize("incident", ON_DEFAULT)
def test_verdict(incident):
    check_incident(incident)


@pytest.mark.soak
@pytest.mark.parametrize("incident, version", ON_OTHERS)
def test_verdict_on_other_version(incident, version):
    check_incident(incident, version)


# The first is cheap enough for `make test`.
COMPARED = ["delete-on-exit", "key-without-equals", "tomcat-sessions", "webapp-redeploy",
            "jdbc-statements", "log4j-context", "monitor-deadlock"]


@pytest.mark.parametrize("version", ["11", "21-Shenandoah", "25-Z"])
@pytest.mark.parametrize("scenario", [
    COMPARED[0], *(pytest.param(each, marks=pytest.mark.soak) for each in COMPARED[1:])])
def test_same_verdict_on_other_jvms(scenario, version):
    (incident,) = [each for each in incidents.ALL if each.name == f"java/{scenario}"]
    score = incidents.score(incident, incidents.dump(incident, version))
    assert not score.faults, f"{score.verdict}\nExpected: {incident.truth}"
    assert score.judgement == incidents.score(incident, incidents.dump(incident)).judgement
