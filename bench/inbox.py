"""The inbox and the audit trail under a policy, at 1,000 approvals and at 100,000."""

import json
import statistics
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psycopg

from bench.contenders import Contender, Runwire, alone, new_id, run_input, running
from bench.figures import report_aim
from bench.policies import LARGE
from bench.stage import Stage, query
from tests.support.users import SECRET, bearer, token_for
from tests.support.waiting import wait_until

SIZES = (1000, 100_000)
"""There are so many open approvals, and as many decided ones. Ten have the same owner."""
TOOLS = ["issue_refund", *(f"tool_{n}" for n in range(9))]
POLICIES = Path(__file__).with_name("policies.py")
SAMPLE_SECONDS = 0.5

_AMOUNT = 777
_COPY = f"""
    with copies as (
        select i.*, i.thread_id as template, %(prefix)s || n as new_thread, n,
            gen_random_uuid()::text as new_id
        from generate_series(0, %(count)s - 1) n
            join runwire.interrupts i on i.tool = (%(tools)s::text[])[1 + n %% %(kinds)s]
        where owner = 'template' and (status = 'open') = %(is_open)s
    ), decisions as (
        insert into runwire.decisions (thread_id, interrupt_id, actor, status, payload, is_verdict)
        select new_thread, new_id, actor, d.status, d.payload, d.is_verdict
        from copies c join runwire.decisions d on d.thread_id = c.template
    )
    insert into runwire.interrupts (thread_id, id, agent, owner, run_id, tool, body, source, task,
        status, holds, payload, is_verdict, outcome, answer, decided_at)
    select new_thread, new_id, agent, coalesce(%(owner)s, 'user-' || n / 10), run_id, tool,
        convert_to(replace(replace(convert_from(body, 'UTF8'), id, new_id),
            '"amount":{_AMOUNT}', '"amount":' || %(least)s + n %% 997), 'UTF8'),
        source, task, status, holds, payload, is_verdict, outcome, answer,
        case when status <> 'open' then clock_timestamp() end
    from (select * from copies order by n) in_order
"""


class Case(NamedTuple):
    label: str
    shown: int
    policy: str = "roles"
    user: str = "zoe"
    roles: tuple[str, ...] = ()
    path: str = "/approvals"
    pages: int = 1


_DECIDED = "/approvals?status=decided"
CASES = [
    Case("The docs' policy, empty", 0),
    Case("The docs' policy, one's own few", 5, user="ann"),
    Case("The docs' policy, one tool in ten", 50, roles=("manager",)),
    Case("The docs' policy, full", 50, roles=("support",)),
    Case("The same, two pages", 50, roles=("support",), pages=2),
    Case("The same, an unused tool", 0, roles=("support",), path="/approvals?tool=other"),
    Case("The live feed, one's own few", 5, user="ann", path="/approvals/events"),
    Case("The audit trail, empty", 0, path=_DECIDED),
    Case("The audit trail, one's own few", 5, user="ann", path=_DECIDED),
    Case("The audit trail, full", 50, roles=("support",), path=_DECIDED),
    Case("A team, by `owner_in`", 5, "owner_in"),
    Case("Shared threads, by `thread_in`", 5, "thread_in"),
    Case("Large refunds, by `arg_between`", 5, "arg_between"),
    Case("The same, in the audit trail", 5, "arg_between", path=_DECIDED),
]
UNAIDED = [
    Case("A team, by reading `owner`", 5, "owner"),
    Case("Shared threads, by reading `thread_id`", 5, "thread_id"),
    Case("Large refunds, by reading `args`", 5, "args"),
]


class _SignedIn(Runwire):
    def command(self) -> tuple[list[str], dict[str, str]]:
        command, variables = super().command()
        return command, variables | {"RUNWIRE_JWT_SECRET": SECRET}


async def measure(stage: Stage) -> None:
    served = f"requester={POLICIES}:requester", "--policy", f"{POLICIES}:policy"
    with running([stage.make(_SignedIn, *served) for _ in SIZES]) as servers:
        async with AsyncExitStack() as stack:
            clients = {}
            for server, size in zip(servers, SIZES, strict=True):
                url = f"http://127.0.0.1:{server.port}"
                client = httpx.AsyncClient(base_url=url, timeout=120, trust_env=False)
                clients[server] = await stack.enter_async_context(client)
                await _make_templates(server, client)
                _multiply(server.database, size)
            print("  CPU of a request with Postgres's, in ms: the median of the rounds")
            ratios = [await _compare(stage, clients, case) for case in CASES]
            report_aim("each within 2 times", max(ratios) <= 2)
            print("  Policies that must be asked about each owner, thread or call:")
            for case in UNAIDED:
                await _compare(stage, clients, case)


async def _make_templates(server: Contender, client: httpx.AsyncClient) -> None:
    """Have real runs make an open and an approved interrupt for each tool."""
    headers = bearer(token_for("template", policy="roles"))
    boss = bearer(token_for("boss", policy="roles", roles=["manager"]))
    for tool in TOOLS:
        action = json.dumps({"action": tool, "args": {"order_id": "A1001", "amount": _AMOUNT}})
        for thread_id in (new_id(), new_id()):
            body = run_input(thread_id, action)
            (await client.post("/agents/requester", json=body, headers=headers)).raise_for_status()
        sql = "select id from runwire.interrupts where thread_id = %s"
        approve = {"id": new_id(), "type": "approve"}
        approve["interruptId"] = query(server.database, sql, thread_id)
        approver = boss if tool == "issue_refund" else headers
        answer = await client.post(f"/threads/{thread_id}/commands", json=approve, headers=approver)
        answer.raise_for_status()
    unfinished = "select count(*) from runwire.runs where ended_at is null"
    wait_until(lambda: not query(server.database, unfinished), "the approved runs to end")


def _multiply(conninfo: str, size: int) -> None:
    """The few that a sparse inbox shows are the oldest, so that all others lie before them."""
    few = {"count": 5, "tools": TOOLS, "kinds": 1, "owner": "ann", "least": LARGE}
    rest = {"count": size - 5, "tools": TOOLS, "kinds": len(TOOLS), "owner": None, "least": 1}
    with psycopg.connect(conninfo, autocommit=True) as connection:
        for status in ("open", "decided"):
            for age, copies in (("old", few), ("new", rest)):
                named = {"prefix": f"{status}-{age}-", "is_open": status == "open"}
                connection.execute(_COPY, copies | named)
        connection.execute("delete from runwire.interrupts where owner = 'template'")
        connection.execute("vacuum analyze")


async def _compare(stage: Stage, clients: dict[Contender, httpx.AsyncClient], case: Case) -> float:
    samples: dict[Contender, list[float]] = {server: [] for server in clients}
    for _ in range(stage.options.rounds):
        for server, client in clients.items():
            with alone(server, list(clients)):
                samples[server].append(await _cpu_ms(stage, server, client, case))
    small, large = (statistics.median(figures) for figures in samples.values())
    figures = f"{small:6.1f} then {large:7.1f}, {large / small:5.2f} times"
    print(f"    {case.label:<40} {figures}", flush=True)
    return large / small


async def _cpu_ms(stage: Stage, server: Contender, client: httpx.AsyncClient, case: Case) -> float:
    client.headers = bearer(token_for(case.user, policy=case.policy, roles=case.roles))
    await _ask(client, case)
    requests = 0

    async def ask_often() -> None:
        nonlocal requests
        until = time.monotonic() + SAMPLE_SECONDS
        while time.monotonic() < until:
            await _ask(client, case)
            requests += case.pages

    return await stage.cpu(server, ask_often()) / requests * 1000


async def _ask(client: httpx.AsyncClient, case: Case) -> None:
    url = httpx.URL(case.path)
    for _ in range(case.pages):
        page = await _first_page(client, url)
        if (count := len(page["approvals"])) != case.shown:
            raise RuntimeError(f"{case.label}: {count} approvals were shown, not {case.shown}.")
        url = url.copy_set_param("cursor", page["nextCursor"])


async def _first_page(client: httpx.AsyncClient, url: httpx.URL) -> Any:
    if not url.path.endswith("/events"):
        return (await client.get(url)).raise_for_status().json()
    async with client.stream("GET", url) as feed:
        async for line in feed.raise_for_status().aiter_lines():
            if line.startswith("data:"):
                return json.loads(line.removeprefix("data:"))
    raise RuntimeError("The feed ended before its first page.")
