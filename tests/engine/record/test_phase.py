"""The table of a run's life cycle."""

import pytest

from runwire.engine.record.phase import TRANSITIONS, IllegalMove, Life, Move, Phase

READY = "open, prepare"
LIVES = {
    "a turn": (f"{READY}, root checkpoint, subgraph step, root checkpoint", Phase.RUNNING),
    "a resume inside a subgraph": (f"{READY}, subgraph step, subgraph step", Phase.PREPARED),
    "a stop": (f"{READY}, root checkpoint, cut short", Phase.CLOSING),
    "a stop before the graph starts": (f"{READY}, cut short", Phase.CLOSING),
    "a rewind that is refused": ("open, cut short", Phase.CLOSING),
    "an edit that changes no question": (f"{READY}, recheck, end recheck", Phase.PREPARED),
    "an edit that changes a question": (f"{READY}, recheck", Phase.RECHECKING),
    "an edit that leaves nothing to ask": (f"{READY}, recheck, root checkpoint", Phase.RUNNING),
    "the same inside a subgraph": (f"{READY}, recheck, subgraph step", Phase.RUNNING),
    "a recheck that is taken over": (f"{READY}, recheck, end recheck, recheck", Phase.RECHECKING),
    "a stop in a recheck": (f"{READY}, recheck, cut short", Phase.CLOSING),
    "a breakpoint": (f"{READY}, root checkpoint, breakpoint", Phase.AT_BREAKPOINT),
    "breakpoints in subgraphs side by side": (
        f"{READY}, subgraph step, breakpoint, subgraph step, breakpoint",
        Phase.AT_BREAKPOINT,
    ),
    "a stop at a breakpoint": (f"{READY}, root checkpoint, breakpoint, cut short", Phase.CLOSING),
    "a breakpoint after the last node, then a steer": (
        f"{READY}, root checkpoint, breakpoint, root checkpoint",
        Phase.RUNNING,
    ),
}
FAULTS = {
    "opening twice": ("open", "open"),
    "preparing twice, which would make an edit twice": (READY, "prepare"),
    "running on a checkpoint that is not ready": ("open", "root checkpoint"),
    "rechecking once the graph has gone on": (f"{READY}, root checkpoint", "recheck"),
    "a checkpoint after the turn is closed": (f"{READY}, cut short", "root checkpoint"),
    "closing twice": (f"{READY}, cut short", "cut short"),
    "ending twice": (f"{READY}, end", "end"),
}


def life_after(moves):
    life = Life()
    for move in moves.split(", "):
        life.move(Move(move))
    return life


@pytest.mark.parametrize(("moves", "phase"), LIVES.values(), ids=LIVES)
def test_each_kind_of_run_comes_to_its_phase_and_can_end_there(moves, phase):
    assert life_after(moves).phase is phase
    assert life_after(f"{moves}, end").phase is Phase.ENDED


@pytest.mark.parametrize(("moves", "wrong"), FAULTS.values(), ids=FAULTS)
def test_a_move_that_is_not_in_the_table_is_refused_and_changes_nothing(moves, wrong):
    life = life_after(moves)

    with pytest.raises(IllegalMove, match=wrong):
        life.move(Move(wrong))

    assert life == life_after(moves)


def test_the_cases_here_make_every_move_of_the_table():
    made = set()
    for moves, _ in LIVES.values():
        life = Life()
        for move in map(Move, f"{moves}, end".split(", ")):
            made.add((life.phase, move))
            life.move(move)

    assert made == {(phase, move) for phase, moves in TRANSITIONS.items() for move in moves}


def test_a_run_can_be_cut_short_in_each_phase_in_which_a_worker_can_find_it():
    at_work = set(Phase) - {Phase.QUEUED, Phase.CLOSING, Phase.ENDED}

    assert {TRANSITIONS[phase][Move.CUT_SHORT] for phase in at_work} == {Phase.CLOSING}
