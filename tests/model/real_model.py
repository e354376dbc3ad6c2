"""The stock client, Runwire, langchain-openai and a real model. `GGUF` names the model's file."""

import os
import shutil
from contextlib import suppress

import httpx
import pytest

from tests.model import ENDLESS_TOKENS
from tests.support.checks import check_agreement
from tests.support.events import marks, outcome, select, texts
from tests.support.launch import Launched, get
from tests.support.server import free_port
from tests.support.waiting import wait_until

TARGETS = [f"{name}=tests.model.graphs:{name}" for name in ("brief", "endless")]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """The address of a llama.cpp server that has one slot, so that it does one thing at a time."""
    assert shutil.which("llama-server"), "Install llama.cpp, so that `llama-server` is on PATH."
    url = f"http://127.0.0.1:{(port := free_port())}"
    options = {"model": os.environ["GGUF"], "port": port, "parallel": 1, "threads": 1}
    options |= {"ctx-size": 4096, "n-predict": 20}
    command = ["llama-server", *(w for k, v in options.items() for w in (f"--{k}", str(v)))]

    def is_ready():
        assert server.process.poll() is None, server.output
        with suppress(httpx.HTTPError):
            return get(f"{url}/health")

    with (
        Launched(command, tmp_path_factory.mktemp("llama")) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        wait_until(is_ready, "the model to load", seconds=120)
        patch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        patch.setenv("OPENAI_API_KEY", "unused")
        yield url


def test_an_answer_streams_and_is_counted(llama, serve, new_chat):
    chat = new_chat("brief", serve(TARGETS))

    tab = chat.tab().send("What is the capital of France?")

    assert "Paris" in texts(tab.messages)[-1]
    assert len(select(tab.events, "TEXT_MESSAGE_CONTENT")) > 1
    (usage,) = tab.events[-1]["usage"]
    assert usage["inputTokens"] > 0
    assert usage["outputTokens"] == decoded(llama)
    check_agreement(chat, tab)


def test_a_stop_ends_the_generation_and_the_thread_goes_on(llama, serve, new_chat):
    chat = new_chat("endless", serve(TARGETS))
    tab = chat.tab().start("Tell me a long story about a lighthouse.")
    tab.until("TEXT_MESSAGE_CONTENT")
    wait_until(lambda: decoded(llama) >= 20, "20 tokens")
    assert slot(llama)["is_processing"]
    assert slot(llama)["next_token"][0]["n_remain"] > ENDLESS_TOKENS * 3 / 4

    chat.apply("stop")

    at_stop = decoded(llama)
    wait_until(lambda: not slot(llama)["is_processing"], "the model to rest")
    in_all = decoded(llama)
    print(f"Of {ENDLESS_TOKENS} tokens, {in_all} were made, {in_all - at_stop} after the stop.")
    assert in_all < ENDLESS_TOKENS / 4
    assert outcome(tab.finish().events) == "cancelled"
    assert marks(kept := tab.messages[-1])["stopped"] and kept["content"]

    tab.start("Go on.").until("TEXT_MESSAGE_CONTENT")
    chat.apply("stop")
    assert tab.finish().messages[1] == kept
    check_agreement(chat, tab)


def test_a_demo_agent_runs_on_the_model_that_the_setting_names(llama, serve, new_chat):
    chat = new_chat("researcher", serve([], model="openai:local"))

    tab = chat.tab().send("heat pumps")

    assert outcome(tab.events) == "success"
    assert len(select(tab.events, "SUBAGENT_FINISHED")) == len(tab.state["findings"])
    assert texts(tab.messages)[-1] and "scripted" not in texts(tab.messages)[-1]
    check_agreement(chat, tab)


def slot(llama):
    (only,) = get(f"{llama}/slots")
    return only


def decoded(llama):
    """How many tokens the model has made for its latest request, by its own count."""
    return slot(llama)["next_token"][0]["n_decoded"]
