"use client";

import {
  createContext,
  createElement,
  type ReactElement,
  type ReactNode,
  useContext,
  useMemo,
  useSyncExternalStore,
} from "react";
import type { Runwire } from "./client.js";
import type { Connection } from "./feeds.js";
import type { Inbox, InboxSnapshot } from "./inbox.js";
import type { Thread, ThreadSnapshot } from "./thread.js";
import type { ApprovalQuery } from "./types.js";
import type { Store } from "./value.js";

const Context = createContext<Runwire | null>(null);

export function RunwireProvider(props: { client: Runwire; children?: ReactNode }): ReactElement {
  return createElement(Context.Provider, { value: props.client }, props.children);
}

export function useRunwire(): Runwire {
  const client = useContext(Context);
  if (!client) throw new Error("Runwire's hooks need a <RunwireProvider> above them.");
  return client;
}

function useStore<Snapshot>({ subscribe, get }: Store<Snapshot>): Snapshot {
  return useSyncExternalStore(subscribe, get, get);
}

/** A thread's `send` and commands, which never change. It causes no render of its own. */
export function useCommands(threadId: string): Thread {
  const client = useRunwire();
  return useMemo(() => client.thread(threadId), [client, threadId]);
}

/** A live thread. A message that has not changed is the same object from render to render. */
export function useThread(threadId: string): ThreadSnapshot {
  return useStore(useCommands(threadId));
}

/** Open approvals across threads, or with `status: "decided"` the audit trail. */
export function useApprovals(query: ApprovalQuery = {}): InboxSnapshot & Pick<Inbox, "loadMore"> {
  const client = useRunwire();
  const { status, agent, threadId, tool, limit } = query;
  const inbox = useMemo(
    () => client.inbox({ status, agent, threadId, tool, limit }),
    [client, status, agent, threadId, tool, limit],
  );
  return { ...useStore(inbox), loadMore: inbox.loadMore };
}

export function useConnection(): Connection {
  return useStore(useRunwire().connection);
}
