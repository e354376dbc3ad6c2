"""web/client as another app gets it: packed, installed, type-checked and run in Node."""

import json
import subprocess

import pytest

from tests.browser.client_page import PACKAGE
from tests.support.script import echo

APP = """
import type { AbstractAgent } from "@ag-ui/client";
import { Runwire, RunwireAgent, type Status } from "@runwire/client";
import { RunwireProvider, useThread } from "@runwire/client/react";

declare const process: { argv: string[] };
const [, , url = "", threadId = ""] = process.argv;

export const useStatus = (): Status => useThread(threadId).status;
// @ts-expect-error: the types are real ones, so a wrong command does not pass.
export const wrong = () => new Runwire({ url }).command(threadId, { type: "halt" });

const agent: AbstractAgent = new RunwireAgent({ url: `${url}/agents/chat`, threadId });
agent.addMessage({ id: "m", role: "user", content: "hello" });
await agent.runAgent();

const thread = new Runwire({ url }).thread(threadId);
const unsubscribe = thread.subscribe(() => {
  if (!thread.get().loaded) return;
  const answers = [agent.messages, thread.get().messages].map((all) => all.at(-1)?.content);
  console.log(JSON.stringify([...answers, typeof RunwireProvider]));
  unsubscribe();
});
"""


def run(folder, *command):
    done = subprocess.run(
        command, check=False, cwd=folder, capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.thorough
def test_the_packed_package_works_beside_copilotkits_sdk(chat, tmp_path):
    # With its scripts, packing would build dist/ again while other tests read it.
    run(PACKAGE, "npm", "pack", "--ignore-scripts", "--pack-destination", tmp_path)
    app = tmp_path / "app"
    pinned = json.loads((PACKAGE / "package.json").read_text())["devDependencies"]
    dependencies = {name: pinned[name] for name in ("react", "@types/react")} | {
        "@ag-ui/client": "1.0.2",
        "@runwire/client": f"file:{next(tmp_path.glob('*.tgz'))}",
    }
    app.mkdir()
    (app / "package.json").write_text(json.dumps({"type": "module", "dependencies": dependencies}))
    (app / "app.ts").write_text(APP)

    run(app, "npm", "install", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
    options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022"]
    run(app, PACKAGE / "node_modules/.bin/tsc", *options, "app.ts")
    printed = run(app, "node", "app.js", chat.server.url, chat.id)

    assert json.loads(printed) == [echo("hello"), echo("hello"), "function"]
