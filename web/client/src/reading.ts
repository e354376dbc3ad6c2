/**
 * One run, or one visit to a thread, read to its end over as many connections as that takes.
 *
 * It asks for an event stream, as the stock client does. Where that gets nowhere, it goes on from
 * its cursor over the socket or by polling.
 */

import { type AGUIEvent, EventType, type Message } from "@ag-ui/client";
import { isFinal, isRefusal, NO_THREAD, RunwireError, Silence } from "./errors.js";
import type { Feeds } from "./feeds.js";
import { AT_ONCE, type Call, type Http, path } from "./http.js";
import { failureIn } from "./marks.js";
import { endsRun, Splice } from "./splice.js";
import { isForeignCursor, withStateCursors } from "./state-cursor.js";
import { aborted, Backoff, pause } from "./timing.js";
import type { Frame, Problem, Run } from "./types.js";

export interface Routes {
  http: Http;
  feeds: Feeds;
  /** Until then, event streams are taken to be blocked or buffered. */
  noStreamsUntil: number;
}

export interface Ask {
  threadId: string;
  /** The POST that starts the run, and the run's id. A visit has none. */
  run?: { id: string; call: Call; stateCursor?: number };
  signal: AbortSignal;
  emit(events: AGUIEvent[]): void;
}

const FRUITLESS_STREAMS = 3;
const NO_STREAMS_MS = 300_000;
const QUEUE_POLL_MS = 1000;

/** A failure that is only restated raises no error. One that the page waits to hear of must. */
function asLive(last: Frame): Frame {
  const failure = last.event.type === "RUN_FINISHED" && failureIn(last.event);
  return failure ? { ...last, event: { type: EventType.RUN_ERROR, ...failure } } : last;
}

export class Reading {
  /** Resolves once the server is known to have the run. */
  readonly taken: Promise<void>;
  #onTaken = () => {};
  readonly #splice = new Splice();
  #cursors = 0;
  #answered = false;
  #stateCursor?: number;

  constructor(
    private readonly routes: Routes,
    readonly ask: Ask,
  ) {
    this.#stateCursor = ask.run?.stateCursor;
    this.taken = new Promise((resolve) => {
      this.#onTaken = resolve;
    });
  }

  /** Whether the server has taken the run's POST. */
  get isAnswered(): boolean {
    return this.#answered;
  }

  async read(): Promise<void> {
    try {
      if (!(await this.#overStreams())) await this.#overFeed();
    } catch (error) {
      if (isForeignCursor(error) && this.#stateCursor !== undefined && !this.#answered) {
        this.#stateCursor = undefined;
        return this.read();
      }
      // A thread that has had no message yet is an empty one.
      if (this.ask.run || !isFinal(error) || error.code !== NO_THREAD) throw error;
    }
  }

  /** Tell whether streams brought it to its end. */
  async #overStreams(): Promise<boolean> {
    const backoff = new Backoff();
    while (backoff.failures < FRUITLESS_STREAMS && Date.now() >= this.routes.noStreamsUntil) {
      const before = this.#cursors;
      try {
        if (await this.#stream()) return true;
      } catch (error) {
        this.ask.signal.throwIfAborted();
        if (isFinal(error) && error.code !== "cursor_pruned") throw error;
        if (error instanceof Silence || isRefusal(error)) {
          if (!this.#cursors) this.routes.noStreamsUntil = Date.now() + NO_STREAMS_MS;
          return false;
        }
      }
      if (this.#cursors > before) backoff.failures = 0;
      await backoff.wait(this.ask.signal);
    }
    return false;
  }

  /** A clean end proves nothing, since some proxies make one of a cut. */
  async #stream(): Promise<boolean> {
    const { http } = this.routes;
    const held: Frame[] = [];
    let over = this.#splice.cursor !== null && !this.#splice.runId;
    const firstMs = this.#splice.cursor === null ? http.openMs : http.silenceMs;
    for await (const messages of http.stream(this.#call(), firstMs)) {
      this.#onTaken();
      for (const { id, data } of messages) {
        const event: AGUIEvent = JSON.parse(data);
        held.push({ cursor: id ? Number(id) : null, event });
        const queued = event.type === "CUSTOM" && event.name === "runwire.queued";
        over = endsRun(event);
        // Frames with no cursor would come again after a cut, so they wait for one that has.
        if (id || over || queued)
          this.ask.emit(this.#splice.take(withStateCursors(held.splice(0))));
        if (id) this.#cursors++;
        if (over && this.ask.run) return true;
      }
    }
    return over;
  }

  #call(): Call {
    const { threadId, run, signal } = this.ask;
    const query = { after: this.#splice.cursor };
    if (!run) {
      const route = path("threads", threadId, "events");
      return { path: route, query: { ...query, follow: false }, signal };
    }
    // The snapshots that put a client's history right follow the first cursor, and need the post.
    if (this.#cursors <= 1) return { ...this.#post(run.call, query), signal };
    const route = path("threads", threadId, "runs", run.id, "events");
    return { path: route, headers: run.call.headers, query, signal };
  }

  /** Once answered, the post may only join its run, or it would bring back a deleted thread. */
  #post(call: Call, query: Call["query"] = {}): Call {
    const rejoin = this.#answered ? { rejoin: true } : {};
    const state = this.#stateCursor === undefined ? {} : { state_cursor: this.#stateCursor };
    const onAnswer = () => {
      this.#answered = true;
    };
    return { ...call, query: { ...call.query, ...state, ...query, ...rejoin }, onAnswer };
  }

  async #overFeed(): Promise<void> {
    const { run, emit } = this.ask;
    // Between two runs of a visit, a cursor could wait for ever.
    let after = this.#splice.runId ? this.#splice.cursor : null;
    const started = run && after === null ? await this.#start(run) : null;
    if (started?.firstCursor && started.id === run?.id) after = started.firstCursor - 1;
    const isNews = run !== undefined || this.#splice.runId !== undefined;
    const last = await this.#followToEnd(after);
    if (run && this.#cursors <= 1) emit(await this.#catchUp(last));
    emit(this.#splice.take([isNews ? asLive(last) : last]));
  }

  /** Post the run, and wait until it has begun, is over, or stands behind an approval. */
  async #start({ id, call }: NonNullable<Ask["run"]>): Promise<Run> {
    const headers = { ...call.headers, ...AT_ONCE };
    const { threadId, signal } = this.ask;
    let run = await this.#request<Run>({ ...this.#post(call), headers });
    this.#onTaken();
    for (let ms = 25; !run.firstCursor && !run.endedAt; ms *= 2) {
      await pause(Math.min(ms, QUEUE_POLL_MS), signal);
      run = await this.#request<Run>({ path: path("threads", threadId, "runs", id) });
      if (run.status !== "queued") continue;
      const open = { path: "/approvals", query: { threadId, limit: 1 } };
      if ((await this.#request<{ approvals: [] }>(open)).approvals.length) break;
    }
    return run;
  }

  /** Pass on the thread's events up to the end of a run, and give that last frame. */
  async #followToEnd(after: number | null): Promise<Frame> {
    const { threadId, signal, emit } = this.ask;
    const { feeds } = this.routes;
    const stops: (() => void)[] = [];
    const end = new Promise<Frame>((resolve, reject) => {
      const onFrames = (arrived: Frame[], restated: boolean) => {
        const frames = withStateCursors(arrived);
        const last = frames.find(({ event }) => endsRun(event));
        this.#onTaken();
        emit(this.#splice.take(last ? frames.slice(0, -1) : frames, restated));
        if (!last) return;
        for (const stop of stops) stop();
        resolve(last);
      };
      const onEnd = (problem: Problem) => reject(new RunwireError(problem));
      stops.push(feeds.follow(threadId, { after, onFrames, onEnd }));
      stops.push(
        feeds.connection.subscribe(() => {
          const { error } = feeds.connection.get();
          if (error) onEnd(error);
        }),
      );
    });
    return Promise.race([end, aborted(signal)]).finally(() => {
      for (const stop of stops) stop();
    });
  }

  /** The log holds no snapshots for a client whose history was behind, so this makes one. */
  async #catchUp(last: Frame): Promise<AGUIEvent[]> {
    const call = { path: path("threads", this.ask.threadId) };
    const { cursor, messages } = await this.#request<{ cursor: number; messages: Message[] }>(call);
    return cursor === last.cursor ? [{ type: EventType.MESSAGES_SNAPSHOT, messages }] : [];
  }

  #request<Answer>(call: Call): Promise<Answer> {
    return this.routes.http.request({ ...call, signal: this.ask.signal }, Infinity);
  }
}
