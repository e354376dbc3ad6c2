"""The route that gives a file by its address."""

import asyncio
import base64

import pytest

from runwire.api.routes.files import presentation, range_in
from runwire.client import Client, address_of
from runwire.errors import Refusal
from runwire.store.files import SLICE_BYTES
from tests.support.checks import check_problem
from tests.support.files import addresses_of, attachment, fetch, noise, with_files

DATA = noise(1_600_001)
SEAM = SLICE_BYTES * 3 // 4


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("bytes=0-0", range(1)),
        ("bytes=2-", range(2, 10)),
        ("bytes=2-99", range(2, 10)),
        ("bytes=-3", range(7, 10)),
        ("bytes=-99", range(10)),
        *((header, range(0)) for header in ("bytes=10-", "bytes=11-12", "bytes=-0")),
        *((header, None) for header in ("", "bytes=-", "bytes=3-2", "bytes=0-1,4-5", "rows=1-2")),
    ],
)
def test_ranges(header, expected):
    assert range_in(header, 10) == expected


@pytest.mark.parametrize(
    "media_type",
    [
        *("text/html", "image/svg+xml", "application/xhtml+xml", "text/xml", "application/pdf"),
        *("text/javascript", "image/png, text/html", "image/png\r\nSet-Cookie: a=b", ""),
    ],
)
def test_what_could_run_is_only_bytes_to_save(media_type):
    assert presentation(media_type, None) == {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": "attachment",
    }


def test_a_file_comes_whole_or_in_ranges_and_its_name_stays_text(chat):
    chat.say(with_files("look", attachment(DATA, "IMAGE/png; a=b", name='é"\r\n\0;.png')))
    [address] = addresses_of(chat)

    whole = fetch(chat, address)

    assert (whole.status_code, whole.content) == (200, DATA)
    assert whole.headers["content-type"] == "image/png"
    assert (
        whole.headers["content-disposition"] == "inline; filename*=UTF-8''%C3%A9%22%0D%0A%00%3B.png"
    )
    assert whole.headers["x-content-type-options"] == "nosniff"
    assert whole.headers["content-security-policy"].startswith("sandbox; default-src 'none'")
    for first, last in [(0, 0), (SEAM - 1, SEAM), (SEAM, 2 * SEAM - 1), (5, len(DATA) - 1)]:
        part = fetch(chat, address, range=f"bytes={first}-{last}")
        assert (part.status_code, part.content) == (206, DATA[first : last + 1])
        assert part.headers["content-range"] == f"bytes {first}-{last}/{len(DATA)}"
    past = fetch(chat, address, range=f"bytes={len(DATA)}-")
    assert check_problem(past, 416) and past.headers["content-range"] == f"bytes */{len(DATA)}"
    assert fetch(chat, address, if_none_match=whole.headers["etag"]).status_code == 304
    assert fetch(chat, address, range="bytes=0-0", if_range='"other"').content == DATA
    for unknown in ("0" * 32 + "-5", "nonsense", "%00"):
        assert check_problem(fetch(chat, unknown), 404)["code"] == "file_not_found"


def test_base64_for_urls_and_with_no_padding_is_decoded_and_sent_back_as_it_came(chat):
    part = attachment(b"")
    part["source"]["value"] = base64.urlsafe_b64encode(DATA[:100_000]).decode().rstrip("=")

    chat.say(message := with_files("look", part))

    assert fetch(chat, *addresses_of(chat)).content == DATA[:100_000]
    assert chat.view()["messages"][0] == message


def test_the_python_client_takes_addresses_only_if_it_is_told_to(chat):
    part = attachment(DATA[:100_000])

    async def use():
        async with Client(chat.server.url, files="address") as client:
            frames = [frame async for frame in client.run("chat", [part], thread_id=chat.id)]
            address = address_of(frames[0].event.input.messages[0].content[0])
            subscription = client.subscribe(chat.id, after=0)
            assert await anext(subscription) == frames[0]
            await subscription.aclose()
            assert await client.get_file(chat.id, address) == DATA[:100_000]
            assert await client.get_file(chat.id, address, start=5, stop=9) == DATA[5:9]
            assert await client.get_file(chat.id, address, start=10**6) == b""
            with pytest.raises(Refusal, match="no such file"):
                await client.get_file(chat.id, "other")
        async with Client(chat.server.url) as client:
            [inline] = (await client.get_thread(chat.id)).messages[0].content
            assert (address_of(inline), inline.source.value) == (None, part["source"]["value"])

    asyncio.run(use())


def test_the_python_client_goes_on_with_a_download_that_is_cut(chat, proxy):
    chat.say(with_files("look", attachment(DATA)))
    [address] = addresses_of(chat)
    proxy.reply_limit = 500_000

    async def download():
        async with Client(proxy.url) as client:
            assert await client.get_file(chat.id, address) == DATA
            assert await client.get_file(chat.id, address, start=7, stop=10**6) == DATA[7 : 10**6]

    asyncio.run(download())


def test_base64_that_ends_with_a_line_break_stays_in_its_message(chat):
    part = attachment(DATA[:100_000])
    part["source"]["value"] += "\n"

    chat.say(message := with_files("look", part))

    assert chat.get(files="address")["messages"][0] == message
