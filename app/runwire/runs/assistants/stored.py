"""A version of a saved assistant, as it is stored.

Invariant: its context and its config are stored only sealed, since any part may be a secret.
"""

from runwire.runs.assistants.assistant import Assistant
from runwire.store import records
from runwire.store.assistants import Saved, Searchable
from runwire.store.vault import Vault
from runwire_protocol.values import Json

_PLAIN = ("agent", "name", "description")
_SEALED = ("context", "configurable", "config")


def record_of(vault: Vault, assistant: Assistant) -> bytes:
    sealed = vault.seal({name: getattr(assistant, name) for name in _SEALED})
    plain = {name: getattr(assistant, name) for name in _PLAIN}
    return records.dump({**plain, "metadata": assistant.metadata, "sealed": sealed})


def assistant_in(vault: Vault, row: Saved) -> Assistant:
    record = records.load(row.record)
    opened = vault.open(record["sealed"])
    return Assistant(
        id=row.id,
        version=row.version,
        created_at=row.created_at,
        updated_at=row.updated_at,
        metadata=stamped(record["metadata"], row.stamps),
        **{name: record[name] for name in _PLAIN},
        **{name: opened[name] for name in _SEALED},
    )


def metadata_in(row: Saved) -> Json:
    """Give the metadata alone, which takes no key."""
    return stamped(records.load(row.record)["metadata"], row.stamps)


def stamped(metadata: Json, stamps: Json) -> Json:
    merged = metadata | stamps
    return {key: value for key, value in merged.items() if value is not None or key not in stamps}


def searchable(assistant: Assistant) -> Searchable:
    return Searchable(assistant.agent, assistant.name, assistant.metadata)
