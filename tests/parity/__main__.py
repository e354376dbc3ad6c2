"""Play the script on both servers, and print where their answers differ."""

import argparse
import asyncio
import json
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from langgraph_sdk import get_client

import tests.parity.calls  # noqa: F401
from tests.parity import servers
from tests.parity.compare import Comparison
from tests.parity.deliberate import DELIBERATE
from tests.parity.script import SCENES, Stage

BROKE_OFF = "broke off"
SCENE_SECONDS = 120


def read_options():
    parser = argparse.ArgumentParser(prog="python -m tests.parity", description=__doc__)
    parser.add_argument("scenes", nargs="*", help="the starts of their names, such as runs.busy")
    parser.add_argument("--dev", type=Path, help="the program `langgraph`")
    parser.add_argument(
        "--answers",
        type=Path,
        default=Path("build/parity"),
        help="where the answers are kept. Without --dev, those of its last run are used.",
    )
    return parser.parse_args()


async def play(name, url, folder, turns):
    async with turns, get_client(url=url, api_key=None) as client:
        stage = Stage(client, folder)
        try:
            async with asyncio.timeout(SCENE_SECONDS):
                await SCENES[name](stage, client, stage.note)
        except Exception as error:
            stage.answers[BROKE_OFF] = repr(error)
        return stage.answers


def record(serve, names, kept):
    async def play_all(url, folder):
        turns = asyncio.Semaphore(8)
        return await asyncio.gather(*(play(name, url, folder, turns) for name in names))

    kept.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as url:
        for name, answers in zip(names, asyncio.run(play_all(url, Path(folder))), strict=True):
            (kept / f"{name}.json").write_text(json.dumps(answers, indent=1))


def report(names, kept):
    """Print each difference that is not deliberate, and give their number."""
    excused, faults, count = Counter(), 0, 0
    for name in names:
        theirs, ours = (
            json.loads((kept / server / f"{name}.json").read_text())
            for server in ("dev", "runwire")
        )
        count += len(theirs)
        if BROKE_OFF in theirs or BROKE_OFF in ours:
            faults += 1
            print(
                f"{name} broke off\n  dev: {theirs.get(BROKE_OFF)}\n  ours: {ours.get(BROKE_OFF)}"
            )
            theirs, ours = ({k: one[k] for k in theirs if k in ours} for one in (theirs, ours))
        for found in Comparison().differences(name, theirs, ours):
            if known := next((each for each in DELIBERATE if each.covers(found)), None):
                excused[known.row] += 1
                continue
            faults += 1
            print(f"{found.path}\n  dev: {found.theirs!r:.400}\n  ours: {found.ours!r:.400}")
    for row, times in excused.items():
        print(f"On purpose, {times} times: {row}")
    print(f"{count} answers in {len(names)} scenes, with {faults} other differences.")
    return faults


def main():
    options = read_options()
    names = [name for name in SCENES if name.startswith(tuple(options.scenes) or "")]
    if options.dev:
        dev = partial(servers.langgraph_dev, program=options.dev.absolute())
        record(dev, names, options.answers / "dev")
    record(servers.runwire, names, options.answers / "runwire")
    return 1 if report(names, options.answers) or not names else 0


sys.exit(main())
