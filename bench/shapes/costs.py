"""What each shape costs Runwire, the limit and the adapter."""

from collections.abc import Callable

from bench.contenders import Adapter, Limit, Runwire
from bench.figures import Comparison, p95, report_aim, spread
from bench.shapes.catalogue import MB, SHAPES, Shape
from bench.shapes.options import choose
from bench.shapes.tables import cell, cpu_ratio, delay_cell, figure, print_table
from bench.shapes.trial import Result, Trial
from bench.stage import Stage

CPU_AIM = 1.25
BESIDE_BRANCHES, BESIDE_AIM_MS = 5000, 100

Results = dict[str, Result]


async def shapes(stage: Stage) -> None:
    """CPU with Postgres's, peak memory above idle, bytes, and the delay of a chat beside."""
    options, measured = stage.options, []
    wanted = {Runwire: True, Limit: not options.no_limit, Adapter: not options.no_adapter}
    kinds = [kind for kind in wanted if wanted[kind]]
    for shape in choose(options, SHAPES.values()):
        print(f"  {shape.name}: {shape.title}", flush=True)
        results = await Trial(stage, shape, kinds).run(options.rounds, not options.no_neighbour)
        measured.append((shape, results))
        _report(results)
        _report_aims(shape, results)
        samples = {name: result.cpu_seconds for name, result in results.items()}
        failures = {name: r.failure for name, r in results.items() if not r.cpu_seconds}
        label = f"CPU: {shape.title.replace('`', '')}"
        stage.comparisons.append(Comparison(label, "s", samples, failures))
    _print_tables(measured, [kind.name for kind in kinds], not options.no_neighbour)


async def beside(stage: Stage) -> None:
    """The delay of a chat at 50 tokens a second, on the process that runs a wide fan-out."""
    kinds = [Runwire] if stage.options.no_limit else [Runwire, Limit]
    shape = SHAPES["fanout"].sized(BESIDE_BRANCHES * stage.options.scale)
    results = await Trial(stage, shape, kinds).run(rounds=0, neighbour=True)
    delays = {name: p95(result.delays_ms) for name, result in results.items() if result.delays_ms}
    most = max(BESIDE_AIM_MS, delays.get(Limit.name, 0))
    aim = f"a p95 under {BESIDE_AIM_MS} ms, or no more than the limit's"
    report_aim(aim, Runwire.name in delays and delays[Runwire.name] <= most)
    row = [shape.title, *map(delay_cell, results.values())]
    print_table(
        "A chat's delay in ms: p95 (worst)", ["Beside", *map(str.capitalize, results)], [row]
    )


def _report(results: Results) -> None:
    for name, result in results.items():
        parts = []
        if result.cpu_seconds:
            parts += [f"CPU {spread(result.cpu_seconds)} s", f"peak {figure(result.memory)} MB"]
            sizes = {"logged": result.logged, "stored": result.stored, "sent": result.sent}
            parts += [f"{what} {figure(size)} MB" for what, size in sizes.items() if size]
        if result.delays_ms:
            parts.append(f"a chat's p95 (worst) delay {delay_cell(result)} ms")
        print(f"    {name:<8} {', '.join(filter(None, [*parts, result.failure]))}", flush=True)


def _report_aims(shape: Shape, results: Results) -> None:
    ours, limit = results[Runwire.name], results.get(Limit.name)
    if ours.failure:
        report_aim("it ends, with the right result", False)
    if (ratio := cpu_ratio(ours, limit)) is None:
        return
    if shape.has_cpu_aim:
        report_aim(f"CPU at most {CPU_AIM} times the limit's (it is {ratio:.2f})", ratio <= CPU_AIM)
    if copy := shape.data_bytes / MB:
        most = limit.memory + copy
        aim = f"peak memory at most the limit's plus one copy, {figure(most)} MB"
        report_aim(aim, ours.memory <= most)


def _print_tables(measured: list[tuple[Shape, Results]], names: list[str], delays: bool) -> None:
    def table(title: str, more: list[str], cells: Callable[[Results], list[str]]) -> None:
        rows = [[shape.title, *cells(results)] for shape, results in measured]
        print_table(title, ["Shape", *map(str.capitalize, names), *more], rows)

    def cpu(results: Results) -> list[str]:
        ratio = cpu_ratio(results[Runwire.name], results.get(Limit.name))
        return [*(cell(r, r.cpu) for r in results.values()), f"{ratio:.2f}" if ratio else ""]

    def sizes(results: Results) -> list[str]:
        sent = [cell(results[name], results[name].sent) for name in senders]
        logged = figure(results[Runwire.name].logged)
        return [*(cell(r, r.stored) for r in results.values()), logged, *sent]

    senders = [name for name in names if name != Limit.name]
    table("CPU in seconds, with Postgres's", ["Runwire over the limit"], cpu)
    table("Peak memory above idle, in MB", [], lambda rs: [cell(r, r.memory) for r in rs.values()])
    more = ["Logged by Runwire", *(f"Sent by {name.capitalize()}" for name in senders)]
    table("MB stored, once compressed; and logged and sent, as they are", more, sizes)
    if delays:
        title = "A neighbouring chat's delay in ms: p95 (worst)"
        table(title, [], lambda results: [delay_cell(r) for r in results.values()])
