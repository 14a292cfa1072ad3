"""The services of corpus/incidents: start one, dump it, and score heapscope's report on it."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from . import cache, dotnet, heapscope, java, published
from .dumps import KINDS, Dump
from .programs import Process, Program
from .project import ROOT, Unavailable, make

FOLDER = ROOT / "corpus/incidents"
# The versions of each runtime that incidents run on. The first is the default.
VERSIONS = {"dotnet": ["10", "8"], "java": ["17", "25"], "c": ["system"]}
# Locks and thread pools change from one version to the next, so hangs run on these too.
HANG_VERSIONS = {"dotnet": ["11"], "java": ["21"]}
# Stands for a version: .NET 10 with NativeAOT. Service.csproj says which incidents it compiles.
AHEAD_OF_TIME = "aot"

LONGEST_VERDICT = 900
ANSWERED = (heapscope.COMPLETE, heapscope.PARTIAL)


@dataclasses.dataclass(frozen=True)
class Incident:
    """An entry of expected.json. docs/testing.md describes the keys."""

    runtime: str
    scenario: str
    set: str
    kind: str
    truth: str
    must_name: list[list[str]]
    must_not_name: list[str]
    drains: bool = False
    no_suspects: bool = False
    soak: bool = False
    only_on: list[str] | None = None

    @property
    def name(self) -> str:
        return f"{self.runtime}/{self.scenario}"

    @property
    def versions(self) -> list[str]:
        """The versions of its runtime that it runs on. The first is the default."""
        more = HANG_VERSIONS.get(self.runtime, []) if self.kind == "hang" else []
        return self.only_on or VERSIONS[self.runtime] + more


ALL = [Incident(**entry)
       for entry in json.loads((FOLDER / "expected.json").read_text())["incidents"]]


def _java_program(scenario: str, version: str) -> Program:
    """A version is a JDK, which runs G1, or such as "25-Z"."""
    jdk, _, collector = version.partition("-")
    java.binary("17", "javac")
    if not Path("/usr/share/java/tomcat10-embed-core.jar").exists():
        raise Unavailable("the packages of scripts/packages/test-incidents.txt are not installed")
    jar = make("build/java/incidents/service.jar")
    return Program([java.binary(jdk, "java"), "-Xmx224m", *java.choose(collector or "G1", jdk),
                    *java.QUIET, f"-Dwebapp={jar.parent}/webapp",
                    "-cp", f"{jar}:{jar.parent}/lib/*", "service.Service", scenario],
                   inputs=[jar, *sorted(jar.parent.glob("lib/*.jar"))])


def program(incident: Incident, version: str | None = None) -> Program:
    version = version or incident.versions[0]
    if incident.runtime == "java":
        return _java_program(incident.scenario, version)
    if incident.runtime == "c":
        return Program([make(f"build/corpus/incidents/{incident.scenario}")])
    if version == AHEAD_OF_TIME:
        return Program([published.executable("aot-service", "Service"), incident.scenario])
    return dotnet.program(dotnet.assembly("Service"), incident.scenario, runtime=version)


def _take(process: Process, path: Path) -> None:
    """Some services are busy, so a dump is taken again if it landed in a garbage collection."""
    for _ in range(5):
        path.unlink(missing_ok=True)
        if process.program.createdump:
            KINDS["heap"](process, path)
        else:
            heapscope.run("snapshot", "-p", process.pid, "-o", path, status=ANSWERED)
        walk = heapscope.run("types", "--live", path, status=(*ANSWERED, heapscope.NO_ANSWER))
        if walk.returncode == heapscope.COMPLETE:
            break
    if process.program.is_managed and not process.program.createdump:
        java.jcmd(process, "GC.heap_dump", path.with_suffix(".hprof"))
        Path(f"/tmp/.java_pid{process.pid}").unlink(missing_ok=True)


KINDS["incident"] = _take


def dump(incident: Incident, version: str | None = None) -> Dump:
    """A cached core. For a Java service, java.hprof() gives an hprof file of the same process."""
    return cache.dump(program(incident, version), "incident")


@dataclasses.dataclass(frozen=True)
class Score:
    """How a report compares with the expected answer. `verdict` is its opening paragraph."""

    incident: Incident
    verdict: str
    report: Any

    @property
    def faults(self) -> list[str]:
        """What is wrong with the report; empty if it is right."""
        said = self.verdict.casefold()
        faults = [f"does not name {' or '.join(group)}" for group in self.incident.must_name
                  if all(word.casefold() not in said for word in group)]
        faults += [f"names {word}" for word in self.incident.must_not_name
                   if word.casefold() in said]
        if len(self.verdict) > LONGEST_VERDICT:
            faults.append(f"has {len(self.verdict)} characters")
        if self.incident.kind == "healthy":
            if self.report.get("hangs") or any(suspect.get("confidence") != "undecided"
                                               for suspect in self._suspects):
                faults.append("raises a false alarm")
            elif self.incident.no_suspects and self._suspects:
                faults.append("has a suspect")
            if not self.report["complete"]:
                faults.append("is partial")
        return faults

    @property
    def is_sure(self) -> bool:
        """The report is right, and calls its first suspect certain or likely."""
        return not self.faults and self._first.get("confidence") in ("certain", "likely")

    @property
    def has_line(self) -> bool:
        """One of the first three sites is a source line that mentions a required name."""
        names = {word.rpartition(".")[2].casefold()
                 for group in self.incident.must_name for word in group}
        return any(name in line.casefold() for site in (self._first.get("sites") or [])[:3]
                   for line in self._lines_at(site) for name in names)

    @property
    def judgement(self) -> Any:
        """What must not depend on the processor or the collector."""
        return ([(each["owner"], each["shape"], each["confidence"]) for each in self._suspects],
                [hang["shape"] for hang in self.report["hangs"]])

    @property
    def _suspects(self) -> Any:
        return self.report.get("suspects") or []

    @property
    def _first(self) -> Any:
        return self._suspects[0] if self._suspects else {}

    def _lines_at(self, site: Any) -> list[str]:
        if not site.get("file") or not site.get("line"):
            return []
        sources = (FOLDER / self.incident.runtime).rglob(Path(site["file"]).name)
        return [line for source in sources
                for line in source.read_text().splitlines()[site["line"] - 1:site["line"]]]


def score(incident: Incident, target: Dump) -> Score:
    """Run `report` with its default options on a dump of the incident."""
    opening = heapscope.text("report", target, status=ANSWERED).partition("\n\n")[0]
    return Score(incident, " ".join(opening.split()),
                 heapscope.json("report", target, status=ANSWERED))
