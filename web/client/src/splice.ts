/** Joins what several connections bring into one stream that the stock verifier accepts. */

import { type AGUIEvent, EventType } from "@ag-ui/client";
import { pick } from "./transcript.js";
import type { Frame, Json } from "./types.js";

const KNOWN = new Set<string>(Object.values(EventType));
/** For each kind of thing that a run opens: its first event, its last, and the field of its id. */
const SPANS = [
  ["TEXT_MESSAGE_START", "TEXT_MESSAGE_END", "messageId"],
  ["TOOL_CALL_START", "TOOL_CALL_END", "toolCallId"],
  ["REASONING_START", "REASONING_END", "messageId"],
  ["REASONING_MESSAGE_START", "REASONING_MESSAGE_END", "messageId"],
  ["STEP_STARTED", "STEP_FINISHED", "stepName"],
  ["SUBAGENT_STARTED", "SUBAGENT_FINISHED", "subagentRunId"],
] as const;

export function endsRun({ type }: AGUIEvent): boolean {
  return type === "RUN_FINISHED" || type === "RUN_ERROR";
}

/** The event that closes what `event` opens or closes, and a key for that thing. */
function spanOf(event: AGUIEvent) {
  const type = event.type === "SUBAGENT_ERROR" ? "SUBAGENT_FINISHED" : event.type;
  const span = SPANS.find(([start, end]) => type === start || type === end);
  if (!span) return undefined;
  const closer = { type: span[1], ...pick(event as Json, span[2], "subagentRunId") } as AGUIEvent;
  return { closer, key: JSON.stringify(closer), opens: type === span[0] };
}

export class Splice {
  cursor: number | null = null;
  /** The run that the stock client has seen start and not end. */
  runId?: string;
  readonly #open = new Map<string, AGUIEvent>();

  /** Give the events to pass on. `restated` frames stand in for any that were missed. */
  take(frames: Frame[], restated = false): AGUIEvent[] {
    const events = frames.map(({ event }) => event);
    this.cursor = frames.findLast(({ cursor }) => cursor !== null)?.cursor ?? this.cursor;
    return [...(restated ? this.#closers(events) : []), ...events].flatMap((e) => this.#pass(e));
  }

  /** A lane may not start twice in a run, so those that go on are left open. */
  #closers(restatement: AGUIEvent[]): AGUIEvent[] {
    const lanes = restatement.filter(({ type }) => type === "SUBAGENT_STARTED");
    const goingOn = lanes.map((event) => spanOf(event)?.key);
    return [...this.#open].flatMap(([key, end]) => (goingOn.includes(key) ? [] : end)).reverse();
  }

  #pass(event: AGUIEvent): AGUIEvent[] {
    const { runId } = this;
    const span = spanOf(event);
    if (!KNOWN.has(event.type) || (span?.opens && this.#open.has(span.key))) return [];
    if (span?.opens) this.#open.set(span.key, span.closer);
    else if (span) this.#open.delete(span.key);
    if (event.type === "RUN_STARTED") {
      this.runId ??= event.runId;
      return runId ? [] : [event];
    }
    if (!endsRun(event)) return [event];
    this.runId = undefined;
    this.#open.clear();
    return [event.type === "RUN_FINISHED" && runId ? { ...event, runId } : event];
  }
}
