"""The verdict of `report` on each service of corpus/incidents, and the totals of each set.

A row's label is like "second leak java/exchange", so BENCH_ROWS can pick by any of these.
"""

from frame import Table, wanted
from support import cache, incidents
from support.incidents import Score


def share(marks: list[bool]) -> str:
    return f"{sum(marks)} of {len(marks)}"


def outcome(score: Score) -> str:
    marks = ["WRONG: " + "; ".join(score.faults) if score.faults else "right"]
    if score.incident.kind == "leak":
        marks += ["sure"] * score.is_sure + ["line"] * score.has_line
    return ", ".join(marks)


def print_totals(scores: list[Score]) -> None:
    table = Table("Totals", "Set", "Leaks named", "Sure", "With a line", "Native", "Hangs",
                  "Healthy, no alarm")
    for name in sorted({score.incident.set for score in scores}):
        leaks, *others = ([s for s in scores if (s.incident.set, s.incident.kind) == (name, kind)]
                          for kind in ("leak", "native", "hang", "healthy"))
        table.row(name, share([not s.faults for s in leaks]), share([s.is_sure for s in leaks]),
                  share([s.has_line for s in leaks]),
                  *(share([not s.faults for s in kind]) for kind in others))


def run() -> None:
    table = Table("Verdicts", "Incident", "Score", "Verdict")
    scores = []
    for incident in incidents.ALL:
        label = f"{incident.set} {incident.kind} {incident.name}"
        if wanted(label):
            score = incidents.score(incident, incidents.dump(incident))
            scores.append(score)
            table.row(label, outcome(score), score.verdict.replace("|", "\\|"))
            cache.release()
    print_totals(scores)
