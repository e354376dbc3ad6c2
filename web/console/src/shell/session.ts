import type { AgentInfo, ThreadInfo } from "@runwire/client";
import { useRunwire } from "@runwire/client/react";
import { createContext, use, useCallback } from "react";
import { useLoaded } from "../ui/hooks";

interface Who {
  /** The name on decisions. With a token the server knows it, and it cannot be set. */
  actor?: string;
  setActor?(name: string): void;
  signOut?(): void;
}

export const Session = createContext<Who>({});

interface Known {
  agents: AgentInfo[];
  /** The most recently active, once they are loaded. */
  threads?: ThreadInfo[];
  nextCursor?: string | null;
  reload(): Promise<void>;
}

export const Directory = createContext<Known>({ agents: [], async reload() {} });

export const nameOf = ({ name, id }: Pick<ThreadInfo, "name" | "id">) => name || id;

/** A thread's name and agent. One that is not among the recent is asked for, if it `exists`. */
export function useThreadInfo(id: string, exists: boolean) {
  const client = useRunwire();
  const { threads } = use(Directory);
  const listed = threads?.find((thread) => thread.id === id);
  const missing = exists && threads !== undefined && !listed;
  const ask = async () =>
    missing ? client.get<ThreadInfo>(`/threads/${encodeURIComponent(id)}`) : undefined;
  const { data, reload } = useLoaded(useCallback(ask, [client, id, missing]));
  return { info: listed ?? data, reload };
}
