"""`runwire probe`: the four numbers as a client gets them, and what a proxy does wrong."""

import asyncio
import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from runwire.cli.probe.checks import Finding, Numbers, examine
from runwire.cli.probe.target import Target
from runwire.cli.terminal.options import Token
from runwire.cli.terminal.screen import one_line

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


def probe(
    url: Annotated[str, typer.Argument(help="The address that users reach, proxy and all.")],
    token: Token = None,
    idle: Annotated[
        float, typer.Option(min=0, max=600, help="Seconds for which to keep a stream silent.")
    ] = 20,
    agent: Annotated[
        str | None, typer.Option(help="Measure one real turn of this agent, model call and all.")
    ] = None,
    message: Annotated[str, typer.Option(help="What to say to that agent.")] = "Hello.",
    cacert: Annotated[Path | None, typer.Option(help="A PEM file of authorities to trust.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a deployment from outside, and name the faults of its proxy.

    Without --agent it runs no graph and stores nothing. It exits with 1 if it finds a fault.
    """
    target = Target(url, token and token.strip(), cacert)
    if not as_json:
        typer.echo(f"Probing. This takes about {idle + 4:.0f} s.\n")
    numbers, findings = asyncio.run(examine(target, idle, agent, message))
    if as_json:
        _print_json(numbers, findings)
    else:
        _print_numbers(numbers, agent)
        _print_findings(findings)
    raise typer.Exit(any(finding.verdict == "fault" for finding in findings))


def _print_json(numbers: Numbers, findings: list[Finding]) -> None:
    report = {
        "firstByteSeconds": numbers.first_byte,
        "firstEventSeconds": numbers.first_event,
        "eventGapP95Seconds": numbers.gap_p95,
        "resumeSuccessRate": numbers.resumed / numbers.resumes if numbers.resumes else None,
        "findings": [asdict(finding) | {"fix": finding.fix} for finding in findings],
    }
    typer.echo(json.dumps(report))


def _print_numbers(numbers: Numbers, agent: str | None) -> None:
    rhythm = "" if agent or not numbers.gap_p95 else " (they are sent 100 ms apart)"
    rows = {
        "Time to first byte": _milliseconds(numbers.first_byte),
        "Time to first meaningful event": _milliseconds(numbers.first_event),
        "Gap between events, p95": _milliseconds(numbers.gap_p95) + rhythm,
        "Resume success rate": f"{numbers.resumed} of {numbers.resumes}",
    }
    for name, value in rows.items():
        typer.echo(f"{name:32}{value}")
    typer.echo()


def _milliseconds(seconds: float | None) -> str:
    return "none seen" if seconds is None else f"{seconds * 1000:.0f} ms"


def _print_findings(findings: list[Finding]) -> None:
    for finding in findings:
        typer.secho(f"{finding.verdict:9}", fg=_COLOURS[finding.verdict], nl=False)
        typer.echo(f"{finding.check:14}{one_line(finding.detail)}")
        if finding.fix:
            typer.echo(f"{'':23}Fix: {finding.fix}")
