"""Count the claim gate's misses and false holds on sentences that it was not tuned on."""

import argparse
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from runwire import ClaimGate


class Verdict(NamedTuple):
    sentence: str
    claimed: str | None
    """The label: the tool whose action the sentence says is done."""
    awaited: set[str] | None
    """The gate's answer: the tools whose success would let the sentence out."""


def judge(gate: ClaimGate) -> Iterator[Verdict]:
    agents = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text("utf-8"))
    for agent in agents.values():
        for claimed, sentences in {None: agent["none"], **agent["claims"]}.items():
            for sentence in sentences:
                yield Verdict(sentence, claimed, gate.tools_for(sentence, agent["tools"]))


def report(name: str, faults: list[Verdict], among: list[Verdict], listed: bool) -> None:
    print(f"{name}: {len(faults)} of {len(among)} ({len(faults) / max(len(among), 1):.0%})")
    for fault in faults if listed else ():
        print(f"    {fault.sentence}  [{fault.claimed}; gate: {sorted(fault.awaited or ())}]")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.claims", description=__doc__)
    parser.add_argument("--list", action="store_true", help="show the sentences too")
    listed = parser.parse_args().list
    verdicts = list(judge(ClaimGate()))
    claims = [each for each in verdicts if each.claimed]
    others = [each for each in verdicts if not each.claimed]
    held = [each for each in claims if each.awaited is not None]
    stuck = [each for each in held if each.claimed not in each.awaited]
    loose = [each for each in held if each.awaited - {each.claimed}]
    report("Misses (claims not held)", [v for v in claims if v.awaited is None], claims, listed)
    report("False holds", [v for v in others if v.awaited is not None], others, listed)
    report("Held claims that their own tool would not release", stuck, held, listed)
    report("Held claims that another tool would release", loose, held, listed)


if __name__ == "__main__":
    main()
