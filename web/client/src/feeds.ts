/**
 * Many threads' feeds on one connection: the socket, or else one event stream, or else long polls.
 *
 * Invariant: frames are handed over only once there is a cursor to go on from after them. So a
 * cut, even inside a restatement, never repeats or loses an event.
 */

import { isFinal, problemOf, Silence } from "./errors.js";
import type { Http } from "./http.js";
import { newId } from "./ids.js";
import type { Envelope, SharedSocket } from "./socket.js";
import { aborted, Backoff, pause } from "./timing.js";
import type { Frame, Problem } from "./types.js";
import { Value } from "./value.js";

export type Transport = "socket" | "sse" | "poll";

export interface Connection {
  status: "idle" | "connecting" | "online" | "offline";
  transport?: Transport;
  /** Why the server turns the connection down, as for a bad token. */
  error?: Problem;
}

export interface Follower {
  /** Where to go on from. With none, the feed opens with a restatement. */
  after?: number | null;
  /** `restated` frames stand for the whole thread, in place of all that came before. */
  onFrames(frames: Frame[], restated: boolean): void;
  /** The feed has ended, as when there is no such thread. */
  onEnd?(problem: Problem): void;
}

interface Feed {
  follower: Follower;
  cursor: number | null;
  held: Frame[];
}

const LOST_CURSOR = ["cursor_pruned", "invalid_cursor"];
const FIRST_STAY_MS = 15_000;

export class Feeds {
  readonly connection = new Value<Connection>({ status: "idle" });
  readonly #feeds = new Map<string, Feed>();
  /** Aborts when the set of feeds changes. */
  #change = new AbortController();
  #running = false;
  #level = 0;
  #stay = { ms: FIRST_STAY_MS, until: 0 };

  constructor(
    readonly http: Http,
    private readonly socket: SharedSocket,
    private readonly transports: readonly Transport[],
    private readonly messages?: number,
  ) {}

  has(threadId: string): boolean {
    return this.#feeds.has(threadId);
  }

  /** Follow a thread, in place of any earlier follower of it. Gives the function that stops. */
  follow(threadId: string, follower: Follower): () => void {
    this.#set(threadId, { follower, cursor: follower.after ?? null, held: [] });
    if (!this.#running) void this.#run();
    return () => {
      if (this.#feeds.get(threadId)?.follower === follower) this.#set(threadId);
    };
  }

  #set(threadId: string, feed?: Feed): void {
    if (feed) this.#feeds.set(threadId, feed);
    else this.#feeds.delete(threadId);
    const change = this.#change;
    this.#change = new AbortController();
    change.abort();
  }

  async #run(): Promise<void> {
    this.#running = true;
    this.connection.set({ status: "connecting" });
    const backoff = new Backoff();
    // The pause lets all the threads that a page mounts together go into one request.
    for (await pause(0); this.#feeds.size; await pause(0)) {
      if (await this.#connect(backoff)) await backoff.wait(this.#change.signal);
    }
    this.#running = false;
    this.connection.set({ status: "idle" });
  }

  /** Use one connection to its end, and choose the next. Tell whether to back off first. */
  async #connect(backoff: Backoff): Promise<boolean> {
    const transport = this.transports[this.#level] ?? "sse";
    const change = this.#change.signal;
    let worked = false;
    const alive = () => {
      if (!worked) this.connection.set({ status: "online", transport });
      worked = true;
      backoff.failures = 0;
    };
    try {
      if (transport === "socket") await this.#overSocket(alive);
      else if (transport === "sse") await this.#overStream(alive, change);
      else await this.#overPolls(alive, change);
    } catch (error) {
      if (error !== change.reason && (!worked || error instanceof Silence)) {
        return this.#fallBack(error);
      }
    }
    if (worked && Date.now() > this.#stay.until) this.#level = 0;
    return !change.aborted;
  }

  #fallBack(error: unknown): boolean {
    const refused = isFinal(error);
    this.#level = refused ? 0 : (this.#level + 1) % this.transports.length;
    if (this.#level > 0) {
      // Each failed return to a better transport stalls the feeds, so they get ever rarer.
      this.#stay = { ms: this.#stay.ms * 2, until: Date.now() + this.#stay.ms };
      if (error instanceof Silence && this.connection.get().status === "online") {
        this.connection.set({ status: "connecting" });
      }
      return false;
    }
    this.#stay.ms = FIRST_STAY_MS;
    this.connection.set({ status: "offline", ...(refused && { error: problemOf(error) }) });
    return true;
  }

  #overSocket(alive: () => void): Promise<void> {
    return this.socket.use(undefined, async (socket, over) => {
      alive();
      const asked = new Map<string, Feed>();
      // Until its acknowledgement, a thread's events belong to an earlier subscription.
      const granted = new Map<string, Feed>();
      socket.onEnvelope = (envelope) => this.#take(granted.get(envelope.threadId), envelope);
      for (;;) {
        for (const threadId of asked.keys()) {
          if (this.#feeds.has(threadId)) continue;
          asked.delete(threadId);
          granted.delete(threadId);
          socket.send({ id: newId(), type: "unsubscribe", threadId });
        }
        if (over.aborted || !this.#feeds.size) return;
        for (const [threadId, feed] of this.#feeds) {
          if (asked.get(threadId) === feed) continue;
          asked.set(threadId, feed);
          feed.held = [];
          const place = { after: feed.cursor, messages: this.messages };
          socket.send({ id: newId(), type: "subscribe", threadId, ...place }, ({ error }) => {
            if (error) this.#take(feed, { threadId, error });
            else granted.set(threadId, feed);
          });
        }
        await aborted(this.#change.signal).catch(() => {});
      }
    });
  }

  async #overStream(alive: () => void, signal: AbortSignal): Promise<void> {
    const feeds = new Map(this.#feeds);
    let heard = false;
    for await (const frames of this.http.stream(this.#call(signal))) {
      heard = true;
      alive();
      this.#takeAll(
        feeds,
        frames.map(({ data }) => JSON.parse(data)),
      );
    }
    if (!heard) throw new Silence();
  }

  async #overPolls(alive: () => void, signal: AbortSignal): Promise<void> {
    const feeds = new Map(this.#feeds);
    // The first poll does not wait, so that it soon shows whether polling works.
    for (let wait = 0; ; wait = Math.min(this.http.silenceMs / 2000, 20)) {
      const call = { ...this.#call(signal), query: { wait } };
      const { frames } = await this.http.json<{ frames: Envelope[] }>(call);
      alive();
      this.#takeAll(feeds, frames);
      if (wait && this.#level && Date.now() > this.#stay.until) return;
    }
  }

  #call(signal: AbortSignal) {
    for (const feed of this.#feeds.values()) feed.held = [];
    const threads = Object.fromEntries([...this.#feeds].map(([id, feed]) => [id, feed.cursor]));
    return { method: "POST", path: "/events", body: { threads, messages: this.messages }, signal };
  }

  #takeAll(feeds: Map<string, Feed>, envelopes: Envelope[]): void {
    for (const envelope of envelopes) this.#take(feeds.get(envelope.threadId), envelope);
  }

  #take(feed: Feed | undefined, envelope: Envelope): void {
    const { threadId } = envelope;
    if (!feed || feed !== this.#feeds.get(threadId)) return;
    if ("error" in envelope) {
      const afresh = feed.cursor !== null && LOST_CURSOR.includes(envelope.error.code);
      this.#set(threadId, afresh ? { ...feed, cursor: null, held: [] } : undefined);
      if (!afresh) feed.follower.onEnd?.(envelope.error);
      return;
    }
    feed.held.push({ cursor: envelope.cursor, event: envelope.event });
    if (envelope.cursor === null) return;
    const restated = feed.cursor === null;
    feed.cursor = envelope.cursor;
    feed.follower.onFrames(feed.held.splice(0), restated);
  }
}
