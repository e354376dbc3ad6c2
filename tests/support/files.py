"""Attachments that are large enough to be stored apart, and their addresses."""

import base64
import random

from tests.support.judge import user


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def attachment(data, media_type="image/png", name=None, kind="image"):
    source = {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": media_type}
    return {"type": kind, "source": source} | ({"metadata": {"filename": name}} if name else {})


def with_files(text, *parts):
    return user([{"type": "text", "text": text}, *parts])


def addresses(messages):
    parts = [part for m in messages if isinstance(m.get("content"), list) for part in m["content"]]
    sources = [part.get("source", {}) for part in parts]
    return [source["value"] for source in sources if source.get("provider") == "runwire"]


def addresses_of(chat):
    return addresses(chat.get(files="address")["messages"])


def fetch(chat, address, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return chat.server.http.get(f"{chat.path}/files/{address}", headers=headers)
