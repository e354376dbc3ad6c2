"""Reading a contender's memory and storage."""

import re
from pathlib import Path

import psycopg

from bench.contenders import Contender, family

NOT_OF_EVENTS = {
    *("threads", "runs", "joins", "messages", "past_values", "branches", "commands", "interrupts"),
    *("decisions", "effects", "outbox", "deletions", "deleted_ids", "checkpoints", "writes"),
    *("pieces", "interrupt_numbers"),
}
"""Every other table of Runwire's threads counts as its log, so that a new one cannot be missed.

A file that events name by its address has its bytes in `pieces`: it is stored, and not logged.
"""

_COLUMNS = """
    select table_schema, table_name,
        string_agg(format('coalesce(pg_column_size(%I), 0)::bigint', column_name), ' + '),
        string_agg(format('coalesce(octet_length(%I), 0)::bigint', column_name), ' + ')
            filter (where data_type in ('bytea', 'text'))
    from information_schema.columns where table_schema in ('public', 'runwire')
    group by 1, 2 having bool_or(column_name = 'thread_id')
"""


def count_bytes(contender: Contender) -> tuple[int, int]:
    """Give the bytes of Runwire's logs, and of all threads' rows once Postgres compressed them."""
    logged = stored = 0
    with psycopg.connect(contender.database) as connection:
        for schema, table, sizes, lengths in connection.execute(_COLUMNS).fetchall():
            is_log = schema == "runwire" and table not in NOT_OF_EVENTS
            sums = f"select sum({lengths if is_log else 0}), sum({sizes}) from {schema}.{table}"
            [(in_log, in_table)] = connection.execute(sums)
            logged, stored = logged + int(in_log or 0), stored + int(in_table or 0)
    return logged, stored


def peak_bytes(contender: Contender) -> int:
    """Give the most memory that its processes have had since `reset_peak`. Linux keeps count."""
    statuses = [Path(f"/proc/{p.pid}/status").read_text() for p in family(contender.process)]
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 for status in statuses)


def reset_peak(contender: Contender) -> None:
    for member in family(contender.process):
        Path(f"/proc/{member.pid}/clear_refs").write_text("5")
