/** Reading what Runwire adds to AG-UI's own events and interrupts. */

import type { AGUIEvent, Interrupt } from "@ag-ui/client";
import type { InterruptMarks, Problem } from "./types.js";

export function interruptMarks({ metadata }: Pick<Interrupt, "metadata">): InterruptMarks {
  return metadata?.runwire ?? {};
}

/** Why a run failed, if this event says that it did. A restated failure is a marked `cancelled`. */
export function failureIn(event: AGUIEvent): Problem | null {
  if (event.type === "RUN_ERROR") return { code: event.code ?? "error", message: event.message };
  return (event.type === "RUN_FINISHED" && event.metadata?.runwire?.error) || null;
}
