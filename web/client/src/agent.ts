/** The stock `HttpAgent`, with a transport that outlives its connections. */

import {
  type AgentSubscriber,
  HttpAgent,
  type HttpAgentConfig,
  type RunAgentInput,
  runHttpRequest,
  transformHttpEventStream,
} from "@ag-ui/client";
import { deliver } from "./commands.js";
import { type Controls, controls } from "./controls.js";
import { RunwireError } from "./errors.js";
import { Feeds } from "./feeds.js";
import { Http, type HttpOptions } from "./http.js";
import { type Ask, Reading, type Routes } from "./reading.js";
import { SharedSocket } from "./socket.js";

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
  private options!: Omit<HttpOptions, "url" | "headers">;
  private routes!: Routes;
  private reading?: Reading;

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
    return copy;
  }

  /** What `connectAgent()` reads: the thread as it stands, and then until it is idle or paused. */
  protected override connect({ threadId }: RunAgentInput): ReturnType<HttpAgent["run"]> {
    if (this.abortController.signal.aborted) this.abortController = new AbortController();
    const { signal } = this.abortController;
    return transformHttpEventStream(runHttpRequest(async () => this.respond({ threadId }, signal)));
  }

  protected override apply(
    ...[input, events, subscribers, ...rest]: Parameters<HttpAgent["apply"]>
  ) {
    return super.apply(input, events, [...subscribers, EXACT_SNAPSHOTS], ...rest);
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
      const run = { id: body.runId, call: { method: "POST", path: route, query, headers, body } };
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
      try {
        await reading.read();
        body.close();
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
