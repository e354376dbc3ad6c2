/** The control socket: one for a client's commands and feeds, open while any of them needs it. */

import type { Http } from "./http.js";
import { newId } from "./ids.js";
import { aborted, onWake, Watchdog } from "./timing.js";
import type { Ack, Frame, Json, Problem } from "./types.js";

/** A thread's event, or the reason why its feed has ended. */
export type Envelope = { threadId: string } & (Frame | { error: Problem });

/** One connection. Its `closed` signal aborts when it ends, and it is never reopened. */
export class Socket {
  readonly closed: AbortSignal;
  /** Resolves once the server has answered on it. */
  readonly ready: Promise<void>;
  isReady = false;
  onEnvelope?: (envelope: Envelope) => void;
  readonly #socket: WebSocket;
  readonly #watchdog: Watchdog;
  readonly #waiting = new Map<string, (ack: Ack) => void>();

  constructor(http: Http) {
    this.#socket = new WebSocket(http.url("/control").href.replace(/^http/, "ws"));
    this.#watchdog = new Watchdog(http.openMs);
    this.closed = this.#watchdog.signal;
    this.#socket.onclose = () => this.close();
    this.#socket.onmessage = ({ data }) => {
      this.#watchdog.feed(http.silenceMs);
      const message = JSON.parse(data);
      if (message.type === "ack") this.#waiting.get(message.id)?.(message);
      else if (message.event || message.error) this.onEnvelope?.(message);
    };
    const pings = setInterval(() => this.isReady && this.#ping(), http.silenceMs / 3);
    this.closed.addEventListener("abort", () => {
      clearInterval(pings);
      this.#socket.close();
    });
    onWake(() => this.close(), this.closed);
    this.ready = Promise.race([this.#greet(http), aborted(this.closed)]);
  }

  close(): void {
    this.#watchdog.abort(new Error("The socket closed."));
  }

  /** Send a command. `onAck` gets each of its acknowledgements, in step with the events. */
  send(command: Json & { id: string }, onAck?: (ack: Ack) => void): void {
    if (this.closed.aborted) return;
    this.#waiting.set(command.id, (ack) => {
      if (ack.status !== "accepted") this.#waiting.delete(command.id);
      onAck?.(ack);
    });
    this.#socket.send(JSON.stringify(command));
  }

  async #greet(http: Http): Promise<void> {
    const opened = new Promise((resolve) => this.#socket.addEventListener("open", resolve));
    const token = (await http.headers()).get("Authorization")?.replace(/^Bearer /i, "");
    await opened;
    if (token) this.#socket.send(JSON.stringify({ type: "auth", token }));
    await new Promise((resolve) => this.#ping((ack) => ack.status === "applied" && resolve(ack)));
    this.isReady = true;
  }

  /** A page cannot see WebSocket pings, so this asks for an answer that changes nothing. */
  #ping(onAck?: (ack: Ack) => void): void {
    const id = newId();
    this.send({ id, type: "unsubscribe", threadId: id }, onAck);
  }
}

export class SharedSocket {
  #socket?: Socket;
  #users = 0;

  constructor(private readonly http: Http) {}

  get isReady(): boolean {
    return !!this.#socket?.isReady && !this.#socket.closed.aborted;
  }

  /** Lend the socket to `work`, opening it if need be. It fails if the socket closes first. */
  async use<Result>(
    signal: AbortSignal | undefined,
    work: (socket: Socket, over: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    if (!this.#socket || this.#socket.closed.aborted) this.#socket = new Socket(this.http);
    const socket = this.#socket;
    const done = new AbortController();
    for (const end of [socket.closed, signal]) {
      end?.addEventListener("abort", () => done.abort(end.reason), { signal: done.signal });
    }
    this.#users++;
    try {
      const ended = aborted(done.signal);
      await Promise.race([socket.ready, ended]);
      return await Promise.race([work(socket, done.signal), ended]);
    } finally {
      done.abort();
      this.#users--;
      // A page that swaps one thread for another keeps its socket.
      setTimeout(() => this.#users || socket.close(), 1000);
    }
  }
}
