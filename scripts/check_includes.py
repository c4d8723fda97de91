"""Holds the includes under src/ to the folders in docs/internals/architecture.md, and finds cycles."""

import graphlib
import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "src"


@dataclass
class Rule:
    may_include: set[str]
    #: Not even by way of another header.
    never: set[str]


def read_rules() -> dict[str, Rule]:
    def folders(text: str) -> set[str]:
        return set(re.findall(r"`([\w/]+)`", text))

    section = (
        (ROOT / "docs" / "internals" / "architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    )
    rules: dict[str, Rule] = {}
    for row in re.findall(r"^\| (`.*?) \|.*\|(.*)\|$", section, re.MULTILINE):
        allowed, _, never = row[1].partition("never")
        rules |= {folder: Rule(folders(allowed), folders(never)) for folder in folders(row[0])}
    return rules


def read_includes() -> dict[Path, list[Path]]:
    """Paths are relative to src/. The public headers lie outside it, and any file may include them."""
    includes = {}
    for path in sorted(SOURCES.glob("*/**/*.*")):
        named = re.findall(r'^\s*#\s*include "([^"]+)"', path.read_text(), re.MULTILINE)
        includes[path.relative_to(SOURCES)] = [Path(name) for name in named if (SOURCES / name).is_file()]
    return includes


def reachable(start: T, edges: dict[T, list[T]]) -> set[T]:
    found, waiting = {start}, [start]
    while waiting:
        new = set(edges.get(waiting.pop(), [])) - found
        found |= new
        waiting += new
    return found


def breaches(rules: dict[str, Rule], includes: dict[Path, list[Path]]) -> list[str]:
    def row_of(path: Path) -> str:
        return next((str(folder) for folder in path.parents if str(folder) in rules), "")

    below = {folder: list(rule.may_include) for folder, rule in rules.items()}
    problems = []
    for path, named in includes.items():
        if not (row := row_of(path)):
            problems.append(f"src/{path}: its folder is not in the table")
            continue
        allowed = reachable(row, below)
        problems += [
            f"src/{path}: {row} may not include {name}" for name in named if row_of(name) not in allowed
        ]
        banned = sorted(name for name in reachable(path, includes) if row_of(name) in rules[row].never)
        problems += [f"src/{path}: {row} must never reach {name}" for name in banned[:1]]
    return problems


def cycles(includes: dict[Path, list[Path]]) -> list[str]:
    edges: dict[str, set[str]] = defaultdict(set)
    for path, named in includes.items():
        edges[str(path.parent)] |= {str(name.parent) for name in named if name.parent != path.parent}
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        return ["these folders include each other: " + " -> ".join(reversed(error.args[1]))]
    return []


if __name__ == "__main__":
    found = read_includes()
    sys.exit("\n".join(breaches(read_rules(), found) + cycles(found)) or None)
