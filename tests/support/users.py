"""Signed-in users of a test server."""

import json
import time
import uuid
from contextlib import ExitStack
from functools import cached_property, partial

import httpx
import jwt
import psycopg
import pytest
import uvicorn
from psycopg import sql
from websockets.exceptions import ConnectionClosed

from tests.support.chat import Chat
from tests.support.control import Control
from tests.support.server import Server
from tests.support.waiting import PATIENCE_SECONDS

SECRET = "only the tests sign with this secret"
OPERATOR = "operator"
_TRANSPORT = httpx.HTTPTransport(limits=httpx.Limits(max_connections=None))


def token_for(name, seconds=600, key=SECRET, **claims):
    return jwt.encode({"sub": name, "exp": int(time.time()) + seconds, **claims}, key)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Caller:
    """Stands in for a `Server` in the harness, and sends credentials with everything."""

    def __init__(self, server, token, name=None, headers=None):
        self.url, self.folder, self.token, self.name = server.url, server.folder, token, name
        self.headers = headers or {}
        self.http = httpx.Client(
            base_url=self.url,
            headers=bearer(token) if token else self.headers,
            timeout=PATIENCE_SECONDS,
            transport=_TRANSPORT,
        )
        self._closing = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.close()

    def chat(self, agent="chat", thread_id=None):
        return self._closing.enter_context(_SignedChat(self, agent, None, thread_id))

    def socket(self):
        control = self._closing.enter_context(Control(self.url, additional_headers=self.headers))
        if self.token:
            control.socket.send(json.dumps({"type": "auth", "token": self.token}))
        return control


class _SignedChat(Chat):
    @cached_property
    def socket(self):
        return self.server.socket()


class Host(Server):
    """Uvicorn serves `app`, which has Runwire mounted at `prefix`."""

    def __init__(self, app, prefix, database, folder, **settings):
        settings |= {"lease_seconds": 1, "poll_seconds": 0.1, "recheck_seconds": 0.2}
        super().__init__([], database, folder, **settings)
        self.http.base_url = self.url = self.url + prefix
        self.prepare = partial(uvicorn.run, app, port=self.port)


class Visitor(Caller):
    """A user of the app in `host.py`, signed in by a cookie."""

    def __init__(self, host, **claims):
        cookie, self.name = uuid.uuid4().hex, uuid.uuid4().hex
        self.session = host.folder / f"{cookie}.session"
        self.give(**claims)
        super().__init__(host, None, self.name, {"Cookie": f"session={cookie}"})

    def give(self, **claims):
        draft = self.session.with_suffix(".draft")
        draft.write_text(json.dumps({"name": self.name, "claims": claims}))
        draft.replace(self.session)


def new_user(server, seconds=600, **claims):
    # Ids as issuers write them, with characters that no id of Runwire's may have.
    name = f"https://login.example/{uuid.uuid4().hex}|1"
    return Caller(server, token_for(name, seconds, **claims), name)


def check_turned_away(control, status, code):
    """Check that the socket says why, and is then closed."""
    error = control.until(lambda message: message["type"] == "error", "an error")["error"]
    assert error["code"] == code
    with pytest.raises(ConnectionClosed):
        control.socket.recv(PATIENCE_SECONDS)
    assert control.socket.close_code == 4000 + status


def rows_of(database, thread_id):
    """All that any table has about a thread."""
    tables = """
        select table_schema, table_name, column_name from information_schema.columns
        where column_name = 'thread_id' or (table_name, column_name) = ('threads', 'id')
    """
    query = sql.SQL("select r::text from {} r where {} = %s order by 1")
    with psycopg.connect(database) as connection:
        return {
            table: connection.execute(
                query.format(sql.Identifier(schema, table), sql.Identifier(column)), [thread_id]
            ).fetchall()
            for schema, table, column in connection.execute(tables).fetchall()
        }


def is_stored(database, thread_id, text):
    rows = str(rows_of(database, thread_id))
    return text in rows or text.encode().hex() in rows
