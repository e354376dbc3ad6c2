"""The pages for contributors stay true to the code."""

import re

import pytest

from runwire.engine.record.phase import TRANSITIONS, Phase
from tests.support.server import ROOT

PACKAGE = ROOT / "app" / "runwire"
ARCHITECTURE = ROOT / "docs" / "architecture.md"


def life_cycle_diagram():
    lines = ["stateDiagram-v2", f"    [*] --> {Phase.QUEUED}"]
    for phase, moves in TRANSITIONS.items():
        for target in dict.fromkeys(moves.values()):
            names = ", ".join(move for move in moves if moves[move] is target)
            lines.append(f"    {phase} --> {target}: {names}")
    return "\n".join([*lines, f"    {Phase.ENDED} --> [*]"])


def test_the_diagram_of_the_life_cycle_is_the_table():
    diagram = life_cycle_diagram()

    assert f"```mermaid\n{diagram}\n```" in ARCHITECTURE.read_text(), f"Put this in:\n{diagram}"


@pytest.mark.parametrize("page", [ARCHITECTURE, ROOT / "CONTRIBUTING.md"], ids=lambda p: p.name)
def test_every_path_that_is_named_exists(page):
    paths = re.findall(r"`([\w.]+/[\w./]*)`", page.read_text())

    assert paths
    assert [path for path in paths if not any((at / path).exists() for at in (ROOT, PACKAGE))] == []


def test_every_room_is_in_the_architecture_and_says_what_it_is_for():
    text = ARCHITECTURE.read_text()
    rooms = [path.parent for top in ("", "engine/", "runs/") for path in init_files(top)]

    assert [room for room in rooms if f"`{room.relative_to(PACKAGE)}/`" not in text] == []
    assert [path for path in init_files("**/") if not path.read_text().startswith('"""')] == []


def init_files(under):
    return list(PACKAGE.glob(f"{under}*/__init__.py"))
