"""A real nginx on loopback, with one `server` block for each way of setting it up."""

import os
import shutil
import socket
import ssl
import subprocess

from tests.support.server import ROOT, free_port
from tests.support.waiting import PATIENCE_SECONDS, wait_until

MAIN = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    log_format connections '$connection $server_protocol $request_uri';
    access_log access.log connections;
    ssl_certificate cert.pem;
    ssl_certificate_key key.pem;
    {temporary_paths}
    {sites}
}}
"""
KINDS_OF_TEMPORARY_PATH = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
    "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
)


class Nginx:
    """Add sites, then enter it. Each site's address is in `urls`."""

    def __init__(self, folder):
        self.folder, self.cacert = folder, folder / "cert.pem"
        self.urls, self._sites, self._ports = {}, [], []

    def add(self, name, upstream, directives="", listen="ssl http2"):
        server = f"location / {{ proxy_pass {upstream}; {directives} }}"
        self._sites.append(f"server {{ listen {self._address(name, listen)} {listen}; {server} }}")

    def add_shipped(self, name, ports):
        """deploy/nginx.conf, with only what it tells its user to change."""
        text = (ROOT / "deploy/nginx.conf").read_text()
        changes = {
            "listen 443": f"listen {self._address(name, 'ssl')}",
            "/etc/nginx/tls/": "",
            **{f"node{n}:8000": f"127.0.0.1:{port}" for n, port in enumerate(ports, 1)},
        }
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, new)
        self._sites.append(text)

    def _address(self, name, listen):
        while (port := free_port()) in self._ports:
            pass
        self._ports.append(port)
        self.urls[name] = f"{'https' if 'ssl' in listen else 'http'}://127.0.0.1:{port}"
        return f"127.0.0.1:{port}"

    def tls(self):
        return ssl.create_default_context(cafile=self.cacert)

    def requests(self):
        """Each finished request as `[connection, protocol, path]`."""
        return [line.split() for line in (self.folder / "access.log").read_text().splitlines()]

    def __enter__(self):
        subprocess.run(MAKE_CERTIFICATE.split(), cwd=self.folder, check=True, capture_output=True)
        paths = " ".join(f"{kind}_temp_path {kind};" for kind in KINDS_OF_TEMPORARY_PATH)
        config = self.folder / "nginx.conf"
        config.write_text(MAIN.format(temporary_paths=paths, sites="\n".join(self._sites)))
        program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "These tests need nginx."
        self._process = subprocess.Popen([program, "-p", self.folder, "-c", config, "-e", "stderr"])
        wait_until(self._listens, "nginx to listen")
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(PATIENCE_SECONDS)

    def _listens(self):
        assert self._process.poll() is None, "nginx refused its configuration."
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self._ports[-1])) == 0
