"""Verifying bearer tokens, by a shared secret or by an issuer's published keys."""

import asyncio
import logging
import math
import time
from typing import Any

import httpx
import jwt
from starlette.datastructures import Headers
from starlette.types import Scope

from runwire.api.route_table import route_path
from runwire.errors import Refusal, SetupError, unauthorized
from runwire.identity import User
from runwire.settings import Settings

logger = logging.getLogger(__name__)

_FETCH_GAP_SECONDS = 1
_FETCH_TIMEOUT_SECONDS = 5
_CLOCK_LEEWAY_SECONDS = 30
_MIN_SECRET_BYTES = 32
_OWN_AUDIENCE = "runwire"


class InvalidToken(Refusal):
    """A token that is refused for a reason other than its age."""

    def __init__(self, message: str) -> None:
        super().__init__(401, "unauthorized", message)


def _check_settings(settings: Settings) -> None:
    secret = settings.jwt_secret
    if secret and len(secret.get_secret_value().encode(errors="replace")) < _MIN_SECRET_BYTES:
        raise SetupError(
            f"RUNWIRE_JWT_SECRET has fewer than {_MIN_SECRET_BYTES} bytes, so anyone with one "
            "token could guess it. Make one with `openssl rand -hex 32`."
        )
    if settings.jwks_url and not (settings.jwt_audience or settings.jwt_issuer):
        raise SetupError(
            "With RUNWIRE_JWKS_URL alone, tokens that were made for other apps would work here. "
            "Set RUNWIRE_JWT_AUDIENCE to your tokens' `aud`, or if they have none, "
            "RUNWIRE_JWT_ISSUER to their `iss`."
        )


def _token_in(scope: Scope) -> str:
    """LangGraph's SDKs send their `api_key` in a header of its own. Unasked, it is LangSmith's."""
    headers = Headers(scope=scope)
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token
    if not route_path(scope).startswith("/langgraph/"):
        raise unauthorized("Send a token, as `Authorization: Bearer ...`.")
    if (key := headers.get("x-api-key", "")).count(".") != 2:
        raise unauthorized("Send a token, as the SDK's `api_key` or `Authorization: Bearer ...`.")
    return key


class Tokens:
    def __init__(self, settings: Settings) -> None:
        _check_settings(settings)
        self._settings = settings
        url = settings.jwks_url
        self._keys = _KeySet(str(url), settings.recheck_seconds) if url else None

    async def __call__(self, scope: Scope) -> User:
        try:
            return await self._verify(_token_in(scope).strip())
        except jwt.ExpiredSignatureError:
            raise unauthorized("The token has expired.") from None
        except (jwt.PyJWTError, TypeError) as error:  # The second: a list as `exp`, before 2.15.
            # Its text may quote the token.
            raise InvalidToken(f"The token is not valid ({type(error).__name__}).") from None

    async def _verify(self, token: str) -> User:
        secret, header = self._settings.jwt_secret, jwt.get_unverified_header(token)
        # The key decides the algorithm, so a token cannot pass a public key off as a secret.
        if secret and header.get("alg") == "HS256":
            return self._decode(token, secret.get_secret_value(), "HS256")
        if self._keys is None:
            raise jwt.InvalidAlgorithmError
        key = await self._keys.find(header.get("kid"))
        try:
            return self._decode(token, key, key.algorithm_name)
        except jwt.InvalidSignatureError:  # An issuer may replace a key and keep its id.
            await self._keys.refresh()
            key = await self._keys.find(header.get("kid"))
            return self._decode(token, key, key.algorithm_name)

    def _decode(self, token: str, key: str | jwt.PyJWK, algorithm: str) -> User:
        claims = jwt.decode(
            token,
            key,
            [algorithm],
            issuer=self._settings.jwt_issuer or None,
            # A fresh token's `iat` and `nbf` lie ahead whenever the issuer's clock does.
            leeway=_CLOCK_LEEWAY_SECONDS,
            options={"require": ["sub"], "verify_aud": False, "verify_iat": False},
        )
        if "exp" in claims and int(claims["exp"]) <= time.time():  # PyJWT gave it the leeway too.
            raise jwt.ExpiredSignatureError
        self._check_audience(claims.get("aud"))
        return User(claims["sub"], claims)

    def _check_audience(self, named: Any) -> None:
        """A token that names its audience is for no other app, whatever is set here (RFC 7519)."""
        required = self._settings.jwt_audience
        if not named and not required:
            return
        audiences = named if isinstance(named, list) else [named]
        if (required or _OWN_AUDIENCE) not in audiences:
            raise InvalidToken("The token's `aud` does not match RUNWIRE_JWT_AUDIENCE.")


class _KeySet:
    """Unlike `jwt.PyJWKClient`, it takes no thread, and an unknown key holds up no known one."""

    def __init__(self, url: str, lifetime_seconds: float) -> None:
        self._url, self._lifetime_seconds = url, lifetime_seconds
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._asked_at = -math.inf
        self._fetch: asyncio.Task[bool] | None = None

    async def find(self, key_id: str | None) -> jwt.PyJWK:
        is_old = time.monotonic() - self._asked_at > self._lifetime_seconds
        failed = (is_old or key_id not in self._keys) and not await self.refresh()
        if key_id in self._keys:
            return self._keys[key_id]
        if failed:
            raise Refusal(503, "keys_unavailable", "The signing keys cannot be fetched.")
        raise jwt.InvalidKeyError

    async def refresh(self) -> bool:
        """Replace the keys, and tell whether that worked. If not, the old ones stay good."""
        if self._fetch is None or self._fetch.done():
            self._fetch = asyncio.create_task(self._download(), name="runwire-jwks")
        return await asyncio.shield(self._fetch)

    async def _download(self) -> bool:
        await asyncio.sleep(max(self._asked_at + _FETCH_GAP_SECONDS - time.monotonic(), 0))
        self._asked_at = time.monotonic()
        try:
            async with httpx.AsyncClient(timeout=_FETCH_TIMEOUT_SECONDS) as http:
                published = (await http.get(self._url)).raise_for_status().json()
            # An empty set withdraws every key, where PyJWT would call it an error.
            keys = [] if published.get("keys") == [] else jwt.PyJWKSet.from_dict(published).keys
        except (httpx.HTTPError, jwt.PyJWTError, ValueError, AttributeError) as error:
            logger.warning("RUNWIRE_JWKS_URL gave no keys: %s.", type(error).__name__)
            return False
        signing = [key for key in keys if key.key_type != "oct" and key.public_key_use != "enc"]
        self._keys = {key.key_id: key for key in signing}
        if len(signing) == 1:  # With one key, a token need not name it.
            self._keys[None] = signing[0]
        return True
