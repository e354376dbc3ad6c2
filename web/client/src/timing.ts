/** Waiting: backoff, silence, and the moments at which a network is worth trying again. */

import { Silence } from "./errors.js";

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 10_000;

/** Call back when the network changes or the tab is shown again, until `signal` aborts. */
export function onWake(callback: () => void, signal: AbortSignal): void {
  if (typeof document === "undefined") return;
  addEventListener("online", callback, { signal });
  addEventListener("offline", callback, { signal });
  document.addEventListener("visibilitychange", () => document.hidden || callback(), { signal });
}

/** Wait that long, or less if the page wakes or `signal` aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const over = new AbortController();
    const end = () => {
      clearTimeout(timer);
      over.abort();
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end, { signal: over.signal });
    onWake(end, over.signal);
  });
}

export class Backoff {
  failures = 0;

  /** The jitter keeps the clients of a restarted server from coming back all at once. */
  wait(signal?: AbortSignal): Promise<void> {
    const ceiling = Math.min(FIRST_DELAY_MS * 2 ** this.failures++, LONGEST_DELAY_MS);
    return pause((ceiling * (1 + Math.random())) / 2, signal);
  }
}

/** Aborts with `Silence` unless it is fed in time, and whenever its parent aborts. */
export class Watchdog extends AbortController {
  #timer?: ReturnType<typeof setTimeout>;

  constructor(ms: number, parent?: AbortSignal) {
    super();
    this.signal.addEventListener("abort", () => clearTimeout(this.#timer));
    parent?.addEventListener("abort", () => this.abort(parent.reason), { signal: this.signal });
    if (parent?.aborted) this.abort(parent.reason);
    this.feed(ms);
  }

  feed(ms: number): void {
    clearTimeout(this.#timer);
    if (!this.signal.aborted) this.#timer = setTimeout(() => this.abort(new Silence()), ms);
  }
}

/** Reject with the signal's reason when it aborts. */
export function aborted(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener("abort", () => reject(signal.reason), { once: true });
  });
}
