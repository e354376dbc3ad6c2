import type { Thread } from "@runwire/client";
import { createContext } from "react";

interface BlockActions {
  /** Missing in a replay, where nothing can be changed. */
  thread?: Thread;
  showEvent(cursor: number): void;
}

export const Actions = createContext<BlockActions>({ showEvent() {} });
