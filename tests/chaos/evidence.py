"""All that is known of one thread once the faults are over."""

import json
from dataclasses import dataclass

import psycopg
from psycopg.rows import dict_row

from runwire.engine.record.calls import DENIED_LOST, RESULT_LOST
from runwire.store.lines import unpack
from runwire_protocol.frames import Frame
from tests.chaos.users import Diary
from tests.support.chat import all_pages
from tests.support.events import marks
from tests.support.probe import Probe
from tests.support.sse import parse_frame


@dataclass
class Evidence:
    diary: Diary
    log: list
    """Frames, straight from the table: a route might hide rows that overlap."""
    runs: dict[str, dict]
    commands: dict[str, dict]
    view: dict | None
    records: list[dict]
    """What the model and the tools wrote down, in the order in which it happened."""
    approvals: list[dict]
    """The audit record."""
    stored_writes: bytes
    """All that was stored of tasks and of finished calls, in which a receipt can be found."""

    @property
    def events(self):
        return [frame.event for frame in self.log]

    def recorded(self, kind):
        return [record["value"] for record in self.records if record["kind"] == kind]

    def applied(self, *kinds):
        return [
            sent
            for sent in self.diary.commands
            if sent.kind in kinds and self.commands.get(sent.id, {}).get("status") == "applied"
        ]

    def results(self, tool, argument):
        """The results of a tool that show as succeeded, by one of the call's arguments."""
        messages = self.view["messages"]
        results = {m["toolCallId"]: m for m in messages if m["role"] == "tool"}
        return {
            json.loads(call["function"]["arguments"])[argument]: results[call["id"]]["content"]
            for message in messages
            for call in message.get("toolCalls", [])
            if call["function"]["name"] == tool
            and marks(results[call["id"]]).get("status") == "succeeded"
        }

    def is_cut_off(self, result, was_denied=False):
        """A stop or a failure can land between a tool's end and the saving of its step."""
        statuses = {run["status"] for run in self.runs.values()}
        lost = DENIED_LOST if was_denied else RESULT_LOST
        return result == lost and bool(statuses & {"cancelled", "failed"})


def lost_a_worker(run):
    return run["attempts"] - run["handover_count"] > 1


def gather(node, diaries):
    options = {"row_factory": dict_row, "autocommit": True, "target_session_attrs": "primary"}
    with psycopg.connect(node.database, **options) as connection:
        return [_gather(connection, node, diary) for diary in diaries]


def _gather(connection, node, diary):
    def rows(query):
        return connection.execute(query, [diary.thread_id]).fetchall()

    chunks = rows("select * from runwire.events where thread_id = %s order by last_cursor")
    pieces = rows("select key, data from runwire.line_pieces where thread_id = %s")
    found = {piece["key"]: piece["data"] for piece in pieces}
    for chunk in chunks:
        chunk["lines"] = unpack(chunk["lines"], found)
    runs = rows("select * from runwire.runs where thread_id = %s order by seq")
    commands = rows("select * from runwire.commands where thread_id = %s order by seq")
    writes = rows("select body from runwire.writes where thread_id = %s")
    approvals = all_pages(
        node, "/approvals", "approvals", threadId=diary.thread_id, status="decided"
    )
    # This comes last: a broken log makes it fail, which ends the connection.
    view = node.http.get(f"/threads/{diary.thread_id}")
    return Evidence(
        diary,
        log=[
            parse_frame(Frame(cursor, line).sse())
            for chunk in chunks
            for cursor, line in enumerate(chunk["lines"].split(b"\n"), chunk["first_cursor"])
        ],
        runs={run["id"]: run for run in runs},
        commands={row["id"]: row | {"code": _code(row["detail"])} for row in commands},
        view=view.json() if view.is_success else None,
        records=Probe(node.folder, diary.thread_id).records(),
        approvals=approvals,
        stored_writes=b"\n".join(row["body"] for row in writes),
    )


def _code(detail):
    return json.loads(detail or "{}").get("error", {}).get("code")
