"""Sending signed webhooks (Standard Webhooks) from the outbox, at least once."""

import asyncio
import contextlib
import logging
import re
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from runwire.errors import SetupError
from runwire.runs.services.hub import wait_and_clear
from runwire.runs.services.node import Node
from runwire.settings import Settings
from runwire.store import outbox

logger = logging.getLogger(__name__)


RETRY_SECONDS = (1, 5, 30, 120, 600, 3600, 3 * 3600, 8 * 3600, 24 * 3600)


TIMEOUT_SECONDS = 15


AT_ONCE = 16


_SECRET = re.compile(r"(whsec_)?[A-Za-z0-9+/]+={0,2}")


def signer_for(settings: Settings) -> Webhook:
    """Check the webhook settings, and give what signs with their secret."""
    try:
        urls = [httpx.URL(url) for url in settings.webhook_urls]
    except httpx.InvalidURL:
        urls = []
    if not urls or any(url.scheme not in ("http", "https") or not url.host for url in urls):
        raise SetupError("RUNWIRE_WEBHOOK_URLS must list http:// or https:// URLs.")
    secret = settings.webhook_secret.get_secret_value().strip() if settings.webhook_secret else ""
    # The library would skip what is not base64, and sign with a key that no receiver has.
    if _SECRET.fullmatch(secret):
        with contextlib.suppress(ValueError):
            return Webhook(secret)
    raise SetupError(
        "Set RUNWIRE_WEBHOOK_SECRET to a base64 secret, as from `openssl rand -base64 32`."
    )


class Sender:
    """Delivers to one URL, so that a slow receiver holds up no other."""

    def __init__(self, node: Node, url: str) -> None:
        self._node, self._url, self._signer = node, url, signer_for(node.settings)
        self._due = asyncio.Event()
        node.wakeups.on("outbox", lambda _: self._due.set())

    async def run(self) -> None:
        async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as client:
            while True:
                due = await outbox.lease_due(self._node.db, self._url, AT_ONCE, 2 * TIMEOUT_SECONDS)
                await self._deliver_all(client, due)
                if len(due) < AT_ONCE:
                    await wait_and_clear(self._due, self._node.settings.poll_seconds)

    async def _deliver_all(self, client: httpx.AsyncClient, due: list[outbox.Delivery]) -> None:
        """One whose result cannot be stored does not break off the others."""
        deliveries = (self._deliver(client, webhook) for webhook in due)
        for error in await asyncio.gather(*deliveries, return_exceptions=True):
            if error:
                raise error

    async def _deliver(self, client: httpx.AsyncClient, webhook: outbox.Delivery) -> None:
        delivered = await self._post(client, f"msg_{webhook.id.hex}", webhook.body)
        if not delivered and webhook.attempts <= len(RETRY_SECONDS):
            await outbox.postpone(self._node.db, webhook, RETRY_SECONDS[webhook.attempts - 1])
            return
        if not delivered:
            logger.error("Gave up on a webhook to %s.", httpx.URL(self._url).host)
        await outbox.remove(self._node.db, webhook)

    async def _post(self, client: httpx.AsyncClient, message_id: str, body: bytes) -> bool:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body.decode()),
        }
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                client.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                return response.is_success
        except (httpx.HTTPError, TimeoutError):
            return False
