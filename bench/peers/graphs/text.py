"""Text that compresses and escapes as prose does, never repeats, and costs little to make."""

import random
import string
import uuid

TOKENS = 5
"""In each reply that the client counts."""

_LINE_LENGTH = 100


def _make_lines(count: int) -> list[str]:
    draw = random.Random(0)
    words = ["".join(draw.choices(string.ascii_lowercase, k=2 + n % 7)) for n in range(2000)]
    common = draw.choices(words, [1 / rank for rank in range(1, 2001)], k=30 * count)
    lines = (" ".join(common[start : start + 30]) for start in range(0, len(common), 30))
    return [f'"{line[: _LINE_LENGTH - 3]}"\n' for line in lines]


_LINES = _make_lines(2000)
_PAGES = ["".join(_LINES[start : start + 40]) for start in range(0, len(_LINES), 40)]


def prose(length: int) -> str:
    """Give text of that length. Each line, or each page of a long text, has a mark of its own."""
    pool = _PAGES if length > 100_000 else _LINES
    salt, parts, left = uuid.uuid4().hex[:8], [], length
    while left > 0:
        for part in (f"{salt}{len(parts)} ", random.choice(pool)):
            parts.append(part[:left])
            left -= len(parts[-1])
    return "".join(parts)
