"""CopilotKit's Node runtime, from the lines in the docs, and an MCP server, in one process."""

import os
import re
import subprocess
from contextlib import contextmanager

from tests.support import docs
from tests.support.server import ROOT, free_port
from tests.support.waiting import PATIENCE_SECONDS

PACKAGE = ROOT / "web" / "copilotkit-example"
LINES, MCP_APPS = re.findall(
    r"^```js\n(.*?)^```$", docs.read("copilotkit.md"), re.MULTILINE | re.DOTALL
)


def changed(code, *replacements):
    for old, new in replacements:
        assert old in code
        code = code.replace(old, new)
    return code


def variants(mcp_port):
    """The lines as they stand, and with each change that the page describes."""
    servers = changed(MCP_APPS, (":3001", f":{mcp_port}"))
    return {
        "docs": LINES,
        "single": changed(LINES, ("hooks:", 'mode: "single-route", hooks:')),
        "mcp": changed(
            LINES, ("  a2ui: {},\n", f"a2ui: {{}},{servers}"), (', "agent/connect"', "")
        ),
        "client": changed(
            LINES,
            ('{ HttpAgent } from "@ag-ui/client"', '{ RunwireAgent } from "@runwire/client"'),
            ("new HttpAgent", "new RunwireAgent"),
            ('{ onConcurrentRun: "supersede" }', ""),
            (", fetch: deliver", ""),
            (", hooks: { onBeforeHandler }", ""),
        ),
    }


@contextmanager
def node_runtimes(server, folder):
    """Give the `runtimeUrl` of each variant."""
    (folder / "node_modules").symlink_to(PACKAGE / "node_modules")
    mcp_port, urls = free_port(), {}
    imports = [(PACKAGE / "test" / "mcp-server.mjs").as_uri()]
    for name, lines in variants(mcp_port).items():
        port = free_port()
        urls[name] = f"http://127.0.0.1:{port}/api/copilotkit"
        code = changed(lines, ("http://127.0.0.1:8000", server.url), ("(4000,", f"({port},"))
        code = changed(code, ("basePath:", "cors: true, basePath:"))  # The page is on another port.
        (folder / f"{name}.mjs").write_text(code)
        imports.append(f"./{name}.mjs")
    main = "".join(f'import "{path}";\n' for path in imports)
    (folder / "main.mjs").write_text(f'{main}setTimeout(() => console.log("ready"));')
    quiet = {"COPILOTKIT_TELEMETRY_DISABLED": "true", "DO_NOT_TRACK": "1"}
    environment = os.environ | quiet | {"MCP_PORT": str(mcp_port)}
    command = ["node", folder / "main.mjs"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "ready\n" in process.stdout, "The runtime did not start."
            yield urls
        finally:
            process.terminate()
            process.wait(PATIENCE_SECONDS)
