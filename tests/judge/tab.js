// One browser tab: a stock HttpAgent, and a record of what its latest call saw.

import { EventEmitter, once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { HttpAgent, runHttpRequest, transformHttpEventStream } from "@ag-ui/client";
import { collectWarnings, strays } from "./warnings.js";

/** @import { AgentSubscriber, BaseEvent, Message, RunAgentParameters } from "@ag-ui/client" */

const REJECTION_ECHO = "Agent execution failed:";

/** HttpAgent has no `connect`. This one passes any response through the stock checks. */
class ConnectingAgent extends HttpAgent {
  /** @type {() => Promise<Response>} */
  source = () => Promise.reject(new Error("There is nothing to connect to."));

  connect() {
    return transformHttpEventStream(runHttpRequest(this.source));
  }
}

export class Tab {
  #agent;
  #changes = new EventEmitter();
  #busy = false;
  /** @type {BaseEvent[]} */
  #events = [];
  /** @type {string[]} */
  #warnings = [];
  /** @type {string | null} */
  #error = null;

  /** @param {string} threadId */
  constructor(threadId) {
    this.#agent = new ConnectingAgent({ url: "", threadId });
  }

  /** @param {{messages?: Message[], state?: unknown}} values */
  set({ messages, state }) {
    if (messages !== undefined) this.#agent.setMessages(messages);
    if (state !== undefined) this.#agent.setState(state);
  }

  /** @param {{url: string, message?: Message, abortAfter?: number} & RunAgentParameters} options */
  run({ url, message, abortAfter, ...parameters }) {
    this.#agent.url = url;
    if (message) this.#agent.addMessage(message);
    this.#begin((subscriber) => this.#agent.runAgent(parameters, subscriber), abortAfter);
  }

  /** @param {{url: string}} options */
  open({ url }) {
    this.#connect(() => fetch(url, { signal: this.#agent.abortController.signal }));
  }

  /** @param {{base64: string}} options */
  replay({ base64 }) {
    const headers = { "content-type": "text/event-stream" };
    this.#connect(async () => new Response(Buffer.from(base64, "base64"), { headers }));
  }

  abort() {
    this.#agent.abortRun();
  }

  /**
   * Wait until the call has more than `seen` events, or is over.
   * @param {{seen: number}} options
   */
  async poll({ seen }) {
    while (this.#busy && this.#events.length <= seen) await once(this.#changes, "change");
    // A subscriber hears of an event before the client applies it.
    await setImmediate();
    return { events: this.#events.slice(seen), busy: this.#busy, error: this.#error };
  }

  report() {
    const { messages, state, pendingInterrupts } = this.#agent;
    const warnings = [...this.#warnings, ...strays.splice(0)];
    return {
      messages,
      state,
      interrupts: pendingInterrupts,
      warnings: warnings.filter((line) => !line.startsWith(REJECTION_ECHO)),
    };
  }

  /** @param {() => Promise<Response>} source */
  #connect(source) {
    this.#agent.source = source;
    this.#begin((subscriber) => this.#agent.connectAgent({}, subscriber));
  }

  /**
   * @param {(subscriber: AgentSubscriber) => Promise<unknown>} call
   * @param {number} [abortAfter]
   */
  #begin(call, abortAfter) {
    if (this.#busy) throw new Error("The tab's previous call has not ended.");
    this.#busy = true;
    this.#events = [];
    this.#error = null;
    this.#agent.abortController = new AbortController();
    /** @type {AgentSubscriber} */
    const subscriber = {
      onEvent: ({ event }) => {
        if (this.#events.push(structuredClone(event)) === abortAfter) this.abort();
        this.#changes.emit("change");
      },
    };
    collectWarnings(this.#warnings, () => call(subscriber))
      .catch((error) => {
        this.#error = String(error);
      })
      .finally(() => {
        this.#busy = false;
        this.#changes.emit("change");
      });
  }
}
