/**
 * The fold: what a thread's events add up to.
 *
 * Invariant: the messages and state are those that the stock client holds after the same events.
 * The stock client copies every message on every event. This copies only what an event changes,
 * and alters neither the view nor the event that it is given.
 * The server has the same fold in Python, and tests/protocol/view_cases.json holds both to it.
 */

import type { AGUIEvent, Interrupt, Message } from "@ag-ui/client";
import jsonpatch, { type Operation } from "fast-json-patch";
import { failureIn } from "./marks.js";
import {
  addMissing,
  addResult,
  callsOf,
  change,
  changeCall,
  type Messages,
  marked,
  pick,
  reuse,
} from "./transcript.js";
import type { Conflict, Frame, Json, Problem, Usage } from "./types.js";
import { keep } from "./value.js";
import type { WaitingMessage } from "./wire.js";

export type Waiting = WaitingMessage;

export interface Step {
  name: string;
  laneId?: string;
  startedAt?: number;
}

/** A sub-agent or a parallel branch. Its messages have its id as their `subagentRunId`. */
export interface Lane {
  id: string;
  name: string;
  runId: string | null;
  parentId?: string;
  toolCallId?: string;
  status: "running" | "succeeded" | "suspended" | "failed";
  startedAt?: number;
  endedAt?: number;
  usage?: Usage[];
  error?: string;
}

export interface Progress {
  message?: string;
  fraction?: number;
}

export interface ThreadView {
  cursor: number | null;
  messages: Messages;
  state: Json;
  /** The newest conflicts with posted state that these events have shown, oldest first. */
  conflicts: readonly Conflict[];
  interrupts: readonly Interrupt[];
  /** Steers and follow-ups that have yet to enter. */
  waiting: readonly Waiting[];
  /** The active run, or else the last. */
  runId: string | null;
  running: boolean;
  /** Times are in milliseconds since 1970, by the server's clock, where its events give them. */
  startedAt?: number;
  endedAt?: number;
  /** How the last run ended. */
  outcome: "success" | "interrupt" | "cancelled" | "error" | null;
  error: Problem | null;
  usage: readonly Usage[];
  /** The ids of the messages and tool calls whose text or arguments are still arriving. */
  streaming: readonly string[];
  /** The steps that are open. */
  steps: readonly Step[];
  /** Every lane that these events have shown, open or not. */
  lanes: readonly Lane[];
  /** By tool call, until its result comes. */
  progress: Readonly<Record<string, Progress>>;
}

const KEPT_CONFLICTS = 100;
const AT_REST = { running: false, streaming: [], steps: [], progress: {} } as const;

export const emptyView: ThreadView = {
  ...AT_REST,
  cursor: null,
  messages: [],
  state: {},
  conflicts: [],
  interrupts: [],
  waiting: [],
  runId: null,
  outcome: null,
  error: null,
  usage: [],
  lanes: [],
};

/** Give the view after one more frame. An event of an unknown type only moves the cursor. */
export function fold(view: ThreadView, { cursor, event }: Frame): ThreadView {
  const handler = HANDLERS[event.type] as Handler<AGUIEvent> | undefined;
  return { ...view, ...handler?.(view, event), cursor: cursor ?? view.cursor };
}

type Changes = Partial<ThreadView>;
type Handler<Event> = (view: ThreadView, event: Event) => Changes | undefined;
type Of<Type extends string> = AGUIEvent extends infer Event
  ? Event extends AGUIEvent
    ? `${Event["type"]}` extends Type
      ? Event
      : never
    : never
  : never;
type Text<Part extends string> = Of<`${"TEXT" | "REASONING"}_MESSAGE_${Part}`>;

function marks(event: AGUIEvent): { usage?: Usage[]; interrupts?: Interrupt[] } {
  return event.metadata?.runwire ?? {};
}

function patched<Document>(document: Document, patch: unknown): Document {
  // The library keeps the patch's values by reference, and later operations would alter them.
  const operations = structuredClone(patch) as Operation[];
  try {
    return jsonpatch.applyPatch(document, operations, true, false).newDocument;
  } catch {
    // As in the stock client, a patch that does not apply changes nothing.
    return document;
  }
}

function ended(view: ThreadView, event: Of<"RUN_FINISHED" | "RUN_ERROR">): Changes {
  const close = (lane: Lane): Lane =>
    lane.status === "running" ? { ...lane, status: "failed", endedAt: event.timestamp } : lane;
  return {
    ...AT_REST,
    endedAt: event.timestamp,
    usage: event.usage ?? [],
    lanes: view.lanes.map(close),
  };
}

/** A pause in ag-ui-langgraph's form has no outcome, and keeps its interrupts among the marks. */
function outcomeOf(event: Of<"RUN_FINISHED">): Of<"RUN_FINISHED">["outcome"] {
  const { interrupts } = marks(event);
  return event.outcome ?? (interrupts && { type: "interrupt", interrupts });
}

function textStart(view: ThreadView, event: Text<"START">): Changes {
  const { messageId: id, role = "assistant" } = event;
  const fresh = { id, role, ...pick(event as Json, "name", "subagentRunId") } as Message;
  const open = (message: Message) => marked({ content: "", ...message } as Message, event);
  return { messages: change(view.messages, id, open, fresh), streaming: [...view.streaming, id] };
}

function textContent(view: ThreadView, event: Text<"CONTENT">): Changes {
  const extend = (message: Message) =>
    ({ ...message, content: `${message.content ?? ""}${event.delta}` }) as Message;
  return { messages: change(view.messages, event.messageId, extend) };
}

function textEnd(view: ThreadView, event: Text<"END">): Changes {
  return {
    messages: change(view.messages, event.messageId, (message) => marked(message, event)),
    streaming: view.streaming.filter((id) => id !== event.messageId),
  };
}

function endLane(view: ThreadView, event: Of<`SUBAGENT_${"FINISHED" | "ERROR"}`>, end: object) {
  const ending = { endedAt: event.timestamp, usage: marks(event).usage, ...end };
  const close = (lane: Lane) => (lane.id === event.subagentRunId ? { ...lane, ...ending } : lane);
  return { lanes: view.lanes.map(close) };
}

function custom(view: ThreadView, { name, value }: Of<"CUSTOM">): Changes | undefined {
  switch (name) {
    case "runwire.waiting":
      return { waiting: value.messages };
    case "runwire.decision":
      return { interrupts: view.interrupts.filter(({ id }) => id !== value.interruptId) };
    case "runwire.conflict":
      return { conflicts: [...view.conflicts, ...value.conflicts].slice(-KEPT_CONFLICTS) };
    case "runwire.progress":
      // A node that is no tool call may report too. Its progress is only an event.
      if (value.toolCallId === undefined) return undefined;
      return {
        progress: { ...view.progress, [value.toolCallId]: pick(value, "message", "fraction") },
      };
  }
}

const HANDLERS: { [Type in `${AGUIEvent["type"]}`]?: Handler<Of<Type>> } = {
  RUN_STARTED: (view, { runId, input, timestamp }) => ({
    runId,
    startedAt: timestamp,
    endedAt: undefined,
    running: true,
    outcome: null,
    error: null,
    messages: addMissing(view.messages, input?.messages ?? []),
  }),
  RUN_FINISHED: (view, event) => {
    const outcome = outcomeOf(event);
    const error = failureIn(event);
    const interrupts = outcome?.type === "interrupt" ? outcome.interrupts : [];
    return {
      ...ended(view, event),
      error,
      outcome: error ? "error" : (outcome?.type ?? "success"),
      interrupts: keep(view.interrupts, interrupts),
    };
  },
  RUN_ERROR: (view, event) => ({
    ...ended(view, event),
    error: failureIn(event),
    outcome: "error",
    interrupts: [],
  }),
  STEP_STARTED: (view, { stepName: name, subagentRunId: laneId, timestamp: startedAt }) => ({
    steps: [...view.steps, { name, laneId, startedAt }],
  }),
  STEP_FINISHED: (view, { stepName, subagentRunId }) => ({
    steps: view.steps.filter(({ name, laneId }) => name !== stepName || laneId !== subagentRunId),
  }),
  TEXT_MESSAGE_START: textStart,
  TEXT_MESSAGE_CONTENT: textContent,
  TEXT_MESSAGE_END: textEnd,
  REASONING_MESSAGE_START: textStart,
  REASONING_MESSAGE_CONTENT: textContent,
  REASONING_MESSAGE_END: textEnd,
  TOOL_CALL_START: (view, event) => {
    const { toolCallId: id, toolCallName: name, parentMessageId } = event;
    const call = marked<ReturnType<typeof callsOf>[number]>(
      { id, type: "function", function: { name, arguments: "" } },
      event,
    );
    const owner = { id: parentMessageId ?? id, ...pick(event, "subagentRunId") };
    const add = (message: Message) => ({ ...message, toolCalls: [...callsOf(message), call] });
    return {
      messages: change(view.messages, owner.id, add, { ...owner, role: "assistant" }),
      streaming: [...view.streaming, id],
    };
  },
  TOOL_CALL_ARGS: (view, { toolCallId, delta }) => ({
    messages: changeCall(view.messages, toolCallId, (call) => ({
      ...call,
      function: { ...call.function, arguments: call.function.arguments + delta },
    })),
  }),
  TOOL_CALL_END: (view, event) => ({
    messages: changeCall(view.messages, event.toolCallId, (call) => marked(call, event)),
    streaming: view.streaming.filter((id) => id !== event.toolCallId),
  }),
  TOOL_CALL_RESULT: (view, event) => {
    const fields = pick(event, "toolCallId", "content", "subagentRunId", "metadata");
    const { [event.toolCallId]: done, ...progress } = view.progress;
    return {
      messages: addResult(view.messages, { id: event.messageId, role: "tool", ...fields }),
      progress: done ? progress : view.progress,
    };
  },
  ACTIVITY_SNAPSHOT: (view, event) => {
    const fields = pick(event, "activityType", "content", "subagentRunId");
    const fresh: Message = { id: event.messageId, role: "activity", ...fields };
    const replace = (old: Message) => {
      const { subagentRunId: _oldLane, ...kept } = old;
      return marked(event.replace === false ? old : ({ ...kept, ...fresh } as Message), event);
    };
    return { messages: change(view.messages, fresh.id, replace, fresh) };
  },
  ACTIVITY_DELTA: (view, event) => ({
    messages: change(view.messages, event.messageId, (old) => {
      const content = patched(old.content, event.patch);
      return marked({ ...old, activityType: event.activityType, content } as Message, event);
    }),
  }),
  MESSAGES_SNAPSHOT: (view, event) => ({ messages: reuse(view.messages, event.messages) }),
  STATE_SNAPSHOT: (view, event) => ({ state: keep(view.state, event.snapshot) }),
  STATE_DELTA: (view, event) => ({ state: patched(view.state, event.delta) }),
  SUBAGENT_STARTED: (view, event) => {
    const lane: Lane = {
      id: event.subagentRunId,
      name: event.name,
      runId: view.runId,
      parentId: event.parentSubagentRunId,
      toolCallId: event.parentToolCallId,
      status: "running",
      startedAt: event.timestamp,
    };
    return { lanes: [...view.lanes.filter(({ id }) => id !== lane.id), lane] };
  },
  SUBAGENT_FINISHED: (view, event) =>
    endLane(view, event, {
      status: event.outcome?.type === "suspended" ? "suspended" : "succeeded",
    }),
  SUBAGENT_ERROR: (view, event) => endLane(view, event, { status: "failed", error: event.message }),
  CUSTOM: custom,
};
