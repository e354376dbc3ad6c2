"""A thread's metadata, and the conditions by which lists filter it.

It is stored twice: as it was given, and as `jsonb`, which changes numbers and refuses a NUL.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from runwire.store.database import Queries
from runwire_protocol.values import Json, canonical, decode, encode

_WITHOUT_NUL = str.maketrans({"\x00": "\x01\x02", "\x01": "\x01\x01"})


@dataclass(frozen=True)
class Condition:
    """The value of a key equals `value`, or with `is_member` is a list that has it."""

    key: str
    value: Any
    is_member: bool = False

    def holds_for(self, metadata: Json) -> bool:
        """Tell what `where` would, of metadata that has been read."""
        if self.key not in metadata:
            return False
        found = metadata[self.key]
        if not self.is_member:
            return canonical(found) == canonical(self.value)
        return isinstance(found, list) and canonical(self.value) in map(canonical, found)


def where(conditions: Sequence[Condition], first: int = 0) -> tuple[str, dict[str, str]]:
    """Give SQL that tells whether the thread `t` meets all the conditions, and its parameters.

    Their names are numbered from `first`.
    """
    tests, params = [], {}
    for index, condition in enumerate(conditions, first):
        params[f"key{index}"] = _filterable(condition.key)
        params[f"value{index}"] = encode(_filterable(condition.value)).decode()
        found, value = f"t.filterable -> %(key{index})s::text", f"%(value{index})s::jsonb"
        # The index serves this test, which lets some more pass.
        part = {condition.key: [condition.value] if condition.is_member else condition.value}
        params[f"part{index}"] = encode(_filterable(part)).decode()
        tests.append(f"t.filterable @> %(part{index})s::jsonb")
        if condition.is_member:
            items = f"case jsonb_typeof({found}) when 'array' then {found} end"
            tests.append(f"{value} in (select jsonb_array_elements({items}))")
        else:
            tests.append(f"{found} = {value}")
    return " and ".join(tests) or "true", params


def where_has(wanted: Json) -> tuple[str, dict[str, str]]:
    """As `where`, but an object in the metadata may have more keys than `wanted` names."""
    if not wanted:
        return "true", {}
    tests = ["t.filterable @> %(has)s::jsonb"]
    params = {"has": encode(_filterable(wanted)).decode()}
    # That test also lets a list pass that has more items.
    for index, (path, items) in enumerate(_lists_in(_filterable(wanted), ())):
        names = f"array(select jsonb_array_elements_text(%(path{index})s::jsonb))"
        tests.append(f"t.filterable #> {names} = %(list{index})s::jsonb")
        params |= {f"path{index}": encode(path).decode(), f"list{index}": encode(items).decode()}
    return " and ".join(tests), params


def _lists_in(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    if isinstance(value, list):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _lists_in(item, (*path, key))


def where_reached(conditions: Sequence[Condition], first: int = 0) -> tuple[str, dict[str, str]]:
    """Give SQL that tells whether the user `%(owner)s` reaches `t` by a handler's filter."""
    meets, params = where(conditions, first)
    return f"(t.owner is not null and {meets} or t.owner = %(owner)s and t.stamped is null)", params


def load(stored: bytes | None) -> Json:
    metadata: Json = decode(stored or b"{}")
    return metadata


async def put(db: Queries, thread_id: str, metadata: Json) -> None:
    """Replace a thread's metadata."""
    await db.execute(
        "update runwire.threads set metadata = %(given)b, filterable = %(filterable)s::jsonb"
        " where id = %(id)s",
        {
            "id": thread_id,
            "given": encode(metadata),
            "filterable": encode(_filterable(metadata)).decode(),
        },
    )


async def stamped(db: Queries, thread_id: str) -> set[str]:
    """Give the keys that a project's handlers have set."""
    sql = "select stamped from runwire.threads where id = %(id)s"
    [row] = await db.fetch(sql, {"id": thread_id})
    return set(decode(row["stamped"] or b"[]"))


async def set_stamped(db: Queries, thread_id: str, keys: Collection[str]) -> None:
    await db.execute(
        "update runwire.threads set stamped = %(keys)b where id = %(id)s",
        {"id": thread_id, "keys": encode(sorted(keys))},
    )


def as_jsonb(metadata: Json) -> str:
    return encode(_filterable(metadata)).decode()


def _filterable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_filterable(key): _filterable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_filterable(item) for item in value]
    return value.translate(_WITHOUT_NUL) if isinstance(value, str) else value
