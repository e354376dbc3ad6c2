"""All that is known of one thread once the faults are over."""

import json
from dataclasses import dataclass

import psycopg
from psycopg.rows import dict_row

from runwire_protocol.frames import Frame
from tests.chaos.users import Diary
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

    @property
    def events(self):
        return [frame.event for frame in self.log]

    def recorded(self, kind):
        return [record["value"] for record in self.records if record["kind"] == kind]


def gather(node, diaries):
    with psycopg.connect(node.database, row_factory=dict_row, autocommit=True) as connection:
        return [_gather(connection, node, diary) for diary in diaries]


def _gather(connection, node, diary):
    def rows(query):
        return connection.execute(query, [diary.thread_id]).fetchall()

    chunks = rows("select * from runwire.events where thread_id = %s order by last_cursor")
    runs = rows("select * from runwire.runs where thread_id = %s order by seq")
    commands = rows("select * from runwire.commands where thread_id = %s order by seq")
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
    )


def _code(detail):
    return json.loads(detail or "{}").get("error", {}).get("code")
