"""An issuer of tokens that publishes its keys on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from runwire.api.auth import tokens

CLAIMS = {"sub": "ann", "aud": "runwire", "iss": "https://login.example"}


def fetch_eagerly():
    """For a server's process, which would otherwise leave a second between two fetches."""
    tokens._FETCH_GAP_SECONDS = 0.02


class Issuer(ThreadingHTTPServer):
    """Publishes `keys`, or fails while that is `None`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _KeysHandler)
        self.keys, self.fetches = {}, 0

    def add(self, key_id, algorithm="ES256"):
        is_rsa = algorithm == "RS256"
        key = (
            rsa.generate_private_key(65537, 2048)
            if is_rsa
            else ec.generate_private_key(ec.SECP256R1())
        )
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        self.keys[key_id] = public | {"kid": key_id}
        return lambda **claims: jwt.encode(CLAIMS | claims, key, algorithm, {"kid": key_id})


class _KeysHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        keys = self.server.keys
        self.send_response(500 if keys is None else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": list((keys or {}).values())}).encode())
