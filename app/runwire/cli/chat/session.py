"""One terminal conversation.

The screen shows the thread's feed and nothing else, so what other clients do appears too. A line
that arrives while the agent works is acted on at once. Any other waits for the next prompt, which
lets a pipe hold a whole conversation. At a terminal, only a line that is typed after a question is
shown can answer it.
"""

import asyncio
import signal
import sys
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any
from uuid import uuid4

from ag_ui.core import (
    Event,
    Interrupt,
    RunErrorEvent,
    RunFinishedEvent,
    RunStartedEvent,
    UserMessage,
)

from runwire.cli.terminal import answers, typed
from runwire.cli.terminal.answers import Decision
from runwire.cli.terminal.questions import marks_in, show_question
from runwire.cli.terminal.screen import Screen, as_json, brief, one_line
from runwire.cli.terminal.transcript import Transcript
from runwire.client import Client, Unreachable, address_of_text
from runwire.errors import Refusal, RunwireError

HELP = f"""\
A line typed while the agent works steers it. Ctrl-C stops it, or leaves when it is idle.
  /state  show the shared state
  {typed.EDIT_USAGE}
          such as /edit add /plan/- {{"title": "Book a hotel"}}
  /answer TEXT
          answer a question with exactly this text, even if it is "no"
  /retry  go on from the step that failed
  /stop   stop the run, or cancel what it asks
  /quit   leave; a run goes on without you"""


class Session:
    def __init__(
        self, client: Client, screen: Screen, agent: str, thread_id: str, actor: str | None
    ) -> None:
        self._client = client
        self._screen = screen
        self._agent = agent
        self._thread_id = thread_id
        self._actor = actor
        self._transcript = Transcript(screen, agent)
        self._tasks = asyncio.TaskGroup()
        self._changed = asyncio.Event()
        self._left = asyncio.Event()
        self._sending = asyncio.Lock()
        self._owned: set[asyncio.Task[None]] = set()
        self._lines: deque[str | None] = deque()
        """Typed lines that wait for a prompt. `None` is the end of the input."""
        self._decided: set[str] = set()
        self._cursor = 0
        self._acting = 0
        """How many of the user's commands are under way."""
        self._working = False
        """The feed is inside a run."""
        self._prompting = False
        self._stopping = False
        self.exists = False

    async def run(self, exists: bool) -> None:
        """Talk until the user leaves or the input ends."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._take_ctrl_c)
        typed.read_lines(self._receive)
        failure: Exception | None = None
        try:
            async with self._tasks:
                if exists:
                    self._follow(after=None)
                self._spawn(self._converse())
                await self._left.wait()
                for task in self._owned:
                    task.cancel()
        except* RunwireError as errors:
            failure = errors.exceptions[0]  # Raised here, early Python 3.11 wraps it in a group.
        finally:
            self._screen.end_line()
        if failure:
            raise failure

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        if self._left.is_set():
            work.close()
            return
        task = self._tasks.create_task(work, name=getattr(work, "__qualname__", "chat"))
        self._owned.add(task)
        task.add_done_callback(self._owned.discard)

    async def _until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    def _follow(self, after: int | None) -> None:
        self.exists = True
        self._spawn(self._show_feed(after))

    async def _fetch_answers(self, event: Event) -> None:
        """Of a large result its start is enough, unless the result is the turn's answer."""
        for answer in self._transcript.new_answers_in(event):
            if address := address_of_text(answer.content):
                with suppress(Refusal):  # A guardrail may have taken it back since.
                    whole = await self._client.get_file(self._thread_id, address)
                    answer.content = whole.decode()

    async def _show_feed(self, after: int | None) -> None:
        async for frame in self._client.follow(self._thread_id, after=after):
            if isinstance(frame.event, RunStartedEvent | RunFinishedEvent | RunErrorEvent):
                self._working = isinstance(frame.event, RunStartedEvent)
            await self._fetch_answers(frame.event)
            self._transcript.show(frame.event)
            if isinstance(frame.event, RunErrorEvent):
                self._screen.note("/retry goes on from the step that failed.")
                self._decided.clear()  # A question whose answer could not be used is open again.
            self._cursor = frame.cursor or self._cursor
            self._changed.set()

    async def _converse(self) -> None:
        while True:
            interrupt = await self._settle()
            if not await self._prompt(interrupt):
                continue
            if (line := self._lines.popleft()) is None:
                self._left.set()
                return
            if not sys.stdin.isatty():
                self._screen.stream("prompt", "", line)
                self._screen.end_line()
            await self._try(self._take_line(line, interrupt))

    async def _settle(self) -> Interrupt | None:
        """Wait until nothing runs and the screen has caught up. Give an open interrupt."""
        while self.exists:
            await self._until(lambda: not self._working and not self._acting)
            thread = await self._client.get_thread(self._thread_id)
            await self._reach(thread.cursor)
            if thread.status == "running":
                await self._await_news(thread.cursor)
            elif thread.cursor == self._cursor and not self._acting:
                return next((i for i in thread.interrupts if i.id not in self._decided), None)
        return None

    async def _reach(self, cursor: int) -> None:
        await self._until(lambda: self._cursor >= cursor)

    async def _await_news(self, cursor: int) -> None:
        # A run that is stopped while it is queued writes no event, so the view is read again.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._reach(cursor + 1), 1)

    async def _prompt(self, interrupt: Interrupt | None) -> bool:
        """Wait for a line. `False` means that the thread moved on first."""
        label = "you>"
        if interrupt:
            self._ask(interrupt)
            label = f"{answers.choices(interrupt)}>"
        self._screen.end_line()
        self._screen.stream("prompt", label, "")
        cursor = self._cursor
        self._prompting, self._stopping = True, False
        await self._until(lambda: self._lines or self._cursor != cursor)
        self._prompting = False
        return self._cursor == cursor

    def _ask(self, interrupt: Interrupt) -> None:
        if sys.stdin.isatty():
            for early in [line for line in self._lines if line and answers.may_answer(line)]:
                self._lines.remove(early)
                self._screen.note(f"[not sent, as it came before this question: {brief(early)}]")
        label = "Approval needed:" if answers.is_approval(interrupt) else "The agent asks:"
        show_question(self._screen, label, interrupt, "yellow")
        for hint in answers.hints(interrupt):
            self._screen.note(hint)

    def _receive(self, line: str | None) -> None:
        if line is not None and sys.stdin.isatty():
            self._screen.forget_line()
        if line is not None and self._working and not self._lines and not self._stopping:
            self._act(self._take_line(line, None, steer=True))
        else:
            self._lines.append(line)
            self._changed.set()

    def _take_ctrl_c(self) -> None:
        if self._prompting or self._stopping:
            self._left.set()
            return
        self._lines = deque(line for line in self._lines if line is None)
        self._stopping = True
        self._act(self._stop())

    def _act(self, action: Coroutine[Any, Any, None]) -> None:
        """Do something at once, and keep the prompt back until it is done."""

        async def act() -> None:
            await self._try(action)
            self._acting -= 1
            self._changed.set()

        self._acting += 1
        self._spawn(act())

    async def _try(self, action: Coroutine[Any, Any, None]) -> None:
        try:
            await action
        except Unreachable:
            raise
        except RunwireError as error:
            self._screen.line(f"  {one_line(str(error))}", "red")

    async def _take_line(self, line: str, interrupt: Interrupt | None, steer: bool = False) -> None:
        if not line:
            return
        if line.startswith("/"):
            name, _, rest = line.partition(" ")
            await self._run_command(name, rest.strip(), interrupt)
        elif steer:
            await self._steer(line)
        elif interrupt:
            await self._decide(interrupt, answers.read(interrupt, line))
        else:
            await self._send(line)

    async def _send(self, line: str) -> None:
        message = UserMessage(id=uuid4().hex, content=line)
        self._transcript.skip(message.id)
        async with self._sending:
            if self.exists:
                # Unlike a post, a command cannot make a new thread in place of a deleted one.
                await self._client.follow_up(
                    self._thread_id, line, message_id=message.id, wait=False
                )
                return
            await self._client.start(self._agent, thread_id=self._thread_id, messages=[message])
            self._follow(after=0)

    async def _steer(self, line: str) -> None:
        async with self._sending:
            await self._client.steer(self._thread_id, line, wait=False)
        self._screen.note("[steering: this enters before the next model call]")

    async def _stop(self) -> None:
        # A stop that overtook the message would find nothing to stop.
        async with self._sending:
            if self.exists:
                await self._client.stop(self._thread_id)

    async def _decide(self, interrupt: Interrupt, decision: Decision) -> None:
        # It is added first, since a failure that opens the question again may overtake the ack.
        self._decided.add(interrupt.id)
        try:
            ack = await decision.send(self._client, self._thread_id, interrupt.id, self._actor)
        except RunwireError:
            self._decided.discard(interrupt.id)
            raise
        if ack.run_id is None and marks_in(interrupt).get("approvers", 1) > 1:
            self._screen.note("[recorded; the thread waits for other decisions]")

    async def _answer_in_words(self, interrupt: Interrupt | None, text: str) -> None:
        if interrupt is None:
            raise RunwireError("There is no question to answer.")
        await self._decide(interrupt, answers.in_words(interrupt, text))

    async def _retry(self) -> None:
        if not self.exists:
            raise RunwireError("There is nothing to retry yet. Send a message first.")
        await self._client.retry(self._thread_id)

    async def _run_command(self, name: str, rest: str, interrupt: Interrupt | None) -> None:
        if name in ("/state", "/edit") and not self.exists:
            raise RunwireError("There is no state yet. Send a message first.")
        match name:
            case "/state":
                thread = await self._client.get_thread(self._thread_id)
                self._screen.line(as_json(thread.state, indent=2))
            case "/edit":
                patch = typed.parse_patch(rest)
                await self._client.edit_state(self._thread_id, patch)
            case "/answer":
                await self._answer_in_words(interrupt, rest)
            case "/retry":
                await self._retry()
            case "/stop":
                await self._stop()
            case "/quit" | "/exit":
                self._left.set()
            case "/help":
                self._screen.line(HELP)
            case _:
                raise RunwireError(f"There is no command {name}. /help lists them.")
