/** The approval inbox. It polls, since a stream of its own would cost the page a connection. */

import { problemOf } from "./errors.js";
import { pause } from "./timing.js";
import type { Approval, Page, Problem } from "./types.js";
import { keep, type Store, Value } from "./value.js";

export interface InboxSnapshot {
  approvals: readonly Approval[];
  loaded: boolean;
  hasMore: boolean;
  error: Problem | null;
}

export interface Inbox extends Store<InboxSnapshot> {
  loadMore(): Promise<void>;
}

const POLL_MS = 2000;
const HIDDEN_POLL_MS = 30_000;

/** `hints` changes whenever this client has reason to think that the inbox has. */
export function openInbox(
  load: (cursor: string | null) => Promise<Page<Approval>>,
  hints: Store<unknown>,
): Inbox {
  let pages = 1;
  let newest = 0;
  const initial = { approvals: [], loaded: false, hasMore: false, error: null };
  const value: Value<InboxSnapshot> = new Value<InboxSnapshot>(initial, () => {
    const over = new AbortController();
    const unsubscribe = hints.subscribe(refresh);
    void poll(over.signal);
    return () => {
      unsubscribe();
      over.abort();
    };
  });

  async function poll(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await refresh();
      await pause(globalThis.document?.hidden ? HIDDEN_POLL_MS : POLL_MS, signal);
    }
  }

  async function read(): Promise<InboxSnapshot> {
    const approvals: Approval[] = [];
    let cursor: string | null = null;
    for (let count = 0; count === 0 || (cursor && count < pages); count++) {
      const page = await load(cursor);
      approvals.push(...page.items);
      cursor = page.nextCursor;
    }
    const known = new Map(value.get().approvals.map((one) => [keyOf(one), one]));
    const kept = approvals.map((one) => keep(known.get(keyOf(one)), one));
    return { approvals: kept, loaded: true, hasMore: cursor !== null, error: null };
  }

  async function refresh(): Promise<void> {
    const turn = ++newest;
    const fresh = await read().catch((error) => ({ ...value.get(), error: problemOf(error) }));
    if (turn === newest && keep(value.get(), fresh) === fresh) value.set(fresh);
  }

  const loadMore = () => {
    pages++;
    return refresh();
  };
  return { get: value.get, subscribe: value.subscribe, loadMore };
}

function keyOf({ threadId, id }: Approval): string {
  return `${threadId}/${id}`;
}
