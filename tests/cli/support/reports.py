"""What every runtime's reports must satisfy."""

import subprocess
from typing import Any

from . import heapscope
from .project import TIMEOUT


def by_owner(rows: Any) -> dict[str, Any]:
    """Suspects or rows of `owners` by their owner, which only one of them may have."""
    found = {row["owner"]: row for row in rows}
    assert len(found) == len(rows), [row["owner"] for row in rows]
    return found


def check_suspect(suspect: Any, expected: Any) -> None:
    """`expected` has the shape, (part of) the type, the count, names and the bytes planted."""
    assert suspect["shape"] == expected["shape"], suspect
    assert expected["type"] in suspect["type"], suspect
    assert suspect["count"] == expected["count"], suspect
    assert expected["retained"] <= suspect["retained"] <= expected["retained"] * 1.1 + 65536
    for name in expected["names"]:
        assert name in suspect["what"], suspect
    assert suspect["fix"] and suspect["root"] and suspect["path"]


def run_next_commands(report: Any) -> list[str]:
    """Give each command that the report suggests to a shell, and return what they print."""
    findings = report["suspects"] + report["not_leaks"]
    env = heapscope.ENVIRONMENT | {"PATH": str(heapscope.PATH.parent)}
    return [subprocess.run(["/bin/sh", "-c", finding["next"]], env=env, check=True, text=True,
                           stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=TIMEOUT).stdout
            for finding in findings if finding["next"]]
