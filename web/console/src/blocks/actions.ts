import type { Thread } from "@runwire/client";
import { createContext } from "react";

interface BlockActions {
  threadId: string;
  /** Missing in a replay, where nothing can be changed. */
  thread?: Thread;
  showEvent(cursor: number): void;
}

export const Actions = createContext<BlockActions>({ threadId: "", showEvent() {} });
