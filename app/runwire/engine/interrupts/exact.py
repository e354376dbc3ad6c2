"""A question in full, to tell whether it has changed since it was approved.

People see an object with no JSON form only as its class, as in `<Cart>`. An approval of one cart
must still not cover another, so questions are compared with a hash in each such object's place.
"""

from contextlib import suppress
from typing import Any

from runwire.engine.fingerprint import fingerprint
from runwire_protocol.values import to_json


def exact_json(question: Any) -> Any:
    """Give a question as JSON, with a hash for each object that has no JSON form."""
    return to_json(question, opaque=_hash_of)


def _hash_of(value: Any) -> str:
    """Hash each object that the value leads to, since `fingerprint` skips those that refer back."""
    found, seen = [value], {id(value)}

    def discover(inner: Any) -> str:
        if id(inner) not in seen:
            seen.add(id(inner))
            found.append(inner)
        return ""

    hashes = []
    for one in found:  # The list grows as it is read.
        fields = None
        with suppress(Exception):
            fields = one.__getstate__()
        hashes.append(fingerprint([one, fields]))
        to_json(fields, opaque=discover)
    return fingerprint(sorted(hashes))
