/** The stock `HttpAgent`, with a transport that outlives its connections. */

import {
  type AGUIEvent,
  type AgentSubscriber,
  HttpAgent,
  type HttpAgentConfig,
  type RunAgentInput,
  runHttpRequest,
  transformHttpEventStream,
} from "@ag-ui/client";
import { deliver } from "./commands.js";
import { type Controls, controls } from "./controls.js";
import { isFinal, RunwireError } from "./errors.js";
import { Feeds } from "./feeds.js";
import { Http, type HttpOptions } from "./http.js";
import { failureIn } from "./marks.js";
import { type Ask, Reading, type Routes } from "./reading.js";
import { SharedSocket } from "./socket.js";
import { stateCursorOf } from "./state-cursor.js";
import type { Problem } from "./types.js";

/** `url` is the agent's own, as for `HttpAgent`: it ends in `/agents/{name}`. */
export type RunwireAgentConfig = HttpAgentConfig &
  Pick<HttpOptions, "token" | "silenceMs" | "openMs">;

const AGENT_URL = /^([^?]*)(\/agents\/[^/?]+)\/?(\?.*)?$/;

/** The stock client never reorders for a snapshot, and keeps old reasoning, which then doubles. */
const EXACT_SNAPSHOTS: AgentSubscriber = {
  onMessagesSnapshotEvent: ({ event, messages }) => {
    const ids = new Set(event.messages.map(({ id }) => id));
    const local = messages.filter(({ id, role }) => role === "activity" && !ids.has(id));
    return { messages: [...event.messages, ...local] };
  },
};

// `clone()` makes its copy without the constructor, so no field here can be a #private one.
export class RunwireAgent extends HttpAgent {
  /** The commands of this agent's thread. */
  commands!: Controls;
  /** Why the last run failed. After `connectAgent()` that may be a run which this page never saw. */
  error: Problem | null = null;
  /** The version of a thread's state that `state` began as, if that is known. */
  private stateFrom?: { threadId: string; cursor?: number };
  private options!: Omit<HttpOptions, "url" | "headers">;
  protected routes!: Routes;
  protected reading?: Reading;

  constructor(config: RunwireAgentConfig) {
    super(config);
    const { token, fetch, silenceMs, openMs } = config;
    this.equip({ token, fetch, silenceMs, openMs });
  }

  /** Stop the run on the server. Its stream then ends as cancelled, with the text so far. */
  override abortRun(): void {
    const { reading } = this;
    if (!reading) {
      super.abortRun();
      return;
    }
    const { abortController, commands } = this;
    reading.taken
      .then(() => commands.stop(reading.ask.run?.id))
      .catch((error) => (error instanceof RunwireError && error.ack) || abortController.abort());
  }

  override clone(): RunwireAgent {
    const copy = super.clone() as RunwireAgent;
    copy.equip(this.options);
    copy.error = this.error;
    copy.stateFrom = this.stateFrom;
    return copy;
  }

  /** What `connectAgent()` reads: the thread as it stands, and then until it is idle or paused. */
  protected override connect({ threadId }: RunAgentInput): ReturnType<HttpAgent["run"]> {
    if (this.abortController.signal.aborted) this.abortController = new AbortController();
    const { signal } = this.abortController;
    this.error = null;
    return transformHttpEventStream(runHttpRequest(async () => this.respond({ threadId }, signal)));
  }

  protected override apply(
    ...[input, events, subscribers, ...rest]: Parameters<HttpAgent["apply"]>
  ) {
    const noteEnding: AgentSubscriber = {
      onEvent: ({ event }) => {
        if (event.type.startsWith("RUN_")) this.error = failureIn(event as AGUIEvent);
      },
    };
    const onState = ({ event }: { event: Pick<AGUIEvent, "metadata"> }) => {
      this.stateFrom = { threadId: input.threadId, cursor: stateCursorOf(event) };
    };
    // It comes last, so that it does not hear of an event that a subscriber has held back.
    const noteState = { onStateSnapshotEvent: onState, onStateDeltaEvent: onState };
    const all = [noteEnding, ...subscribers, EXACT_SNAPSHOTS, noteState];
    return super.apply(input, events, all, ...rest);
  }

  private equip(options: RunwireAgent["options"]): void {
    const [, url, route, search] = AGENT_URL.exec(this.url) ?? [];
    if (url === undefined || !route) throw new TypeError("`url` must end in /agents/{name}.");
    const http = new Http({ ...options, url, headers: () => this.headers });
    const socket = new SharedSocket(http);
    this.options = options;
    this.routes = { http, feeds: new Feeds(http, socket, ["socket", "poll"]), noStreamsUntil: 0 };
    this.commands = controls((command, given = {}) =>
      deliver(http, socket, this.threadId, command, given),
    );
    this.fetch = async (_, init) => {
      const body: RunAgentInput = JSON.parse(String(init.body));
      const query = Object.fromEntries(new URLSearchParams(search));
      // The agent's own headers are read afresh for each connection, since a token may change.
      const own = new Headers(this.headers);
      const added = [...new Headers(init.headers)].filter(([key, value]) => own.get(key) !== value);
      const headers = Object.fromEntries(added);
      const call = { method: "POST", path: route, query, headers, body };
      const { threadId, cursor } = this.stateFrom ?? {};
      const stateCursor = threadId === body.threadId ? cursor : undefined;
      const run = { id: body.runId, call, stateCursor };
      return this.respond({ threadId: body.threadId, run }, init.signal);
    };
  }

  /** Make the one unbroken response that the stock client expects. */
  private respond(ask: Pick<Ask, "threadId" | "run">, signal?: AbortSignal | null): Response {
    const over = new AbortController();
    signal?.addEventListener("abort", () => over.abort(signal.reason), { signal: over.signal });
    signal?.throwIfAborted();
    const start = async (body: ReadableStreamDefaultController<Uint8Array>) => {
      const emit: Ask["emit"] = (events) => {
        if (over.signal.aborted) return;
        for (const event of events) body.enqueue(encode(event));
      };
      const reading = new Reading(this.routes, { ...ask, signal: over.signal, emit });
      this.reading = reading;
      // Until a run sends state, the page cannot tell whether the edits that it posted have landed.
      const { stateFrom } = this;
      if (ask.run) this.stateFrom = undefined;
      try {
        await reading.read();
        body.close();
      } catch (error) {
        if (isFinal(error) && !reading.isAnswered) this.stateFrom ??= stateFrom;
        throw error;
      } finally {
        over.abort();
        if (this.reading === reading) this.reading = undefined;
      }
    };
    const stream = new ReadableStream({ start, cancel: () => over.abort() });
    return new Response(stream, { headers: { "Content-Type": "text/event-stream" } });
  }
}

function encode(event: object): Uint8Array {
  return new TextEncoder().encode(`data: ${JSON.stringify(event)}\n\n`);
}
