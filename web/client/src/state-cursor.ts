/**
 * The cursor that a client's state is from. With it the server tells an edit from an echo.
 *
 * The stock client applies events some time after they arrive, and drops the rest when it is
 * detached. So each state event carries its own cursor, which counts once that event is applied.
 */

import type { AGUIEvent } from "@ag-ui/client";
import { isFinal } from "./errors.js";
import type { Frame } from "./types.js";

/** A restated snapshot has no cursor of its own, and takes the one that ends its restatement. */
export function withStateCursors(frames: Frame[]): Frame[] {
  return frames.map((frame) => {
    const { event } = frame;
    if (event.type !== "STATE_SNAPSHOT" && event.type !== "STATE_DELTA") return frame;
    const cursor = frame.cursor ?? frames.at(-1)?.cursor;
    const metadata = { ...event.metadata, runwire: { ...event.metadata?.runwire, cursor } };
    return { ...frame, event: { ...event, metadata } };
  });
}

export function stateCursorOf({ metadata }: Pick<AGUIEvent, "metadata">): number | undefined {
  return metadata?.runwire?.cursor ?? undefined;
}

/** Whether a cursor is not of this thread's log, as when a deleted thread's id is used again. */
export function isForeignCursor(error: unknown): boolean {
  return isFinal(error) && error.code === "invalid_cursor";
}
