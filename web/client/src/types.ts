/** The JSON of Runwire's routes. AG-UI's own types come from `@ag-ui/client`. */

import type { AGUIEvent, Interrupt, Message, UserMessage } from "@ag-ui/client";

export type Json = Record<string, unknown>;
export type Content = UserMessage["content"];

/** An event and its place in the thread's log. One that is not in the log has no cursor. */
export interface Frame {
  cursor: number | null;
  event: AGUIEvent;
}

export interface Problem {
  code: string;
  message: string;
}

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
}

export type PageQuery = { limit?: number; cursor?: string | null };

export interface AgentInfo {
  name: string;
  description?: string | null;
  capabilities: Json;
}

export interface ThreadInfo {
  id: string;
  agent: string;
  name: string | null;
  archived: boolean;
  status: "idle" | "running" | "interrupted";
  createdAt: string;
  updatedAt: string;
}

export interface Usage {
  provider?: string;
  model?: string;
  inputTokens?: number;
  outputTokens?: number;
  totalTokens?: number;
}

export type RunKind =
  "turn" | "resume" | "retry" | "regenerate" | "rewind" | "switch" | "edit" | "close" | "notice";

export interface Run {
  id: string;
  threadId: string;
  kind: RunKind;
  status: "queued" | "running" | "succeeded" | "interrupted" | "cancelled" | "failed";
  attempts: number;
  usage: Usage[];
  error: Problem | null;
  firstCursor: number | null;
  lastCursor: number | null;
  createdAt: string;
  startedAt: string | null;
  endedAt: string | null;
}

export interface Branch {
  id: number;
  parentId: number | null;
  /** The user message at which it leaves its parent. */
  messageId: string | null;
  current: boolean;
  createdAt: string;
}

export interface BranchContents extends Branch {
  messages: Message[];
  state: Json;
}

/** Two changes to one field of the shared state. */
export interface Conflict {
  /** A JSON Pointer. */
  path: string;
  kept: unknown;
  /** Missing if what gave way is a removal. */
  lost?: unknown;
}

/** An interrupt's `metadata.runwire`. */
export interface InterruptMarks {
  approvers?: number;
  tool?: string;
  args?: Json;
  expiresAt?: string;
  /** The names of the arguments that a tool takes, if it asks a question of its own. */
  parameters?: string[];
  /** What `deny` does. Only a question whose answer goes to the graph's own code has it. */
  onDeny?: "answer" | "skip_call" | "end_turn";
  /** What the graph gets for `approve` and `deny`, where it has declared that. */
  answers?: { approve: unknown; deny?: unknown };
  /** The interrupt whose place this one has taken. */
  previous?: {
    id: string;
    message: string | null;
    question: unknown;
    args: Json | null;
    /** From that `question` to this one. */
    changes: PatchOperation[];
  };
}

export type Verdict = "approved" | "denied";

/** What came of an interrupt. Only with `delivered` did the graph get the answer. */
export type ApprovalOutcome =
  | "delivered"
  | "call_skipped"
  | "turn_ended"
  | "question_changed"
  | "refused"
  | "not_asked"
  | "unknown"
  | "edited";

export interface Decision {
  actor: string | null;
  status: string;
  /** `null` for a cancellation, and for a free answer, which only the graph can read. */
  verdict: Verdict | null;
  payload: unknown;
  reason: string | null;
  evenIfChanged: boolean;
  at: string;
}

export interface Approval {
  /** The interrupt's id. */
  id: string;
  threadId: string;
  threadDeleted: boolean;
  runId: string;
  agent: string;
  owner: string | null;
  status: string;
  tool: string | null;
  approvers: number;
  interrupt: Interrupt;
  /** The value that the graph gave to `interrupt()`. */
  question: unknown;
  /** What it asked when it went on, if that was something else. */
  laterQuestion: unknown;
  args: Json | null;
  usedArgs: Json | null;
  verdict: Verdict | null;
  /** The literal value for `interrupt()` to return. */
  answer: unknown;
  delivered: boolean;
  /** `null` while it is not yet known. */
  outcome: ApprovalOutcome | null;
  decision: { status: string; payload: unknown } | null;
  decisions: Decision[];
  createdAt: string;
  expiresAt: string | null;
  decidedAt: string | null;
}

export type ApprovalQuery = {
  /** `decided` is the audit trail. */
  status?: "open" | "decided";
  agent?: string;
  threadId?: string;
  tool?: string;
  limit?: number;
};

export interface PatchOperation {
  op: "add" | "remove" | "replace" | "move" | "copy" | "test";
  path: string;
  from?: string;
  value?: unknown;
}

export interface Waiver {
  /** The answer holds even if the graph asks something else when it goes on. */
  evenIfChanged?: boolean;
}

export type Command = { id?: string; actor?: string } & (
  | { type: "stop"; runId?: string }
  | ({ type: "approve" | "deny"; interruptId: string; editedArgs?: Json; reason?: string } & Waiver)
  | ({
      type: "resolve";
      interruptId: string;
      status: "resolved" | "cancelled";
      payload?: unknown;
    } & Waiver)
  | { type: "steer" | "follow_up"; message: { id: string; content: Content } }
  | { type: "withdraw"; messageId: string }
  | { type: "edit_state"; patch: PatchOperation[] }
  | { type: "retry" }
  | { type: "rewind"; messageId: string; content?: Content }
  | { type: "switch_branch"; branchId: number }
);

export interface Ack {
  type: "ack";
  id: string;
  status: "accepted" | "applied" | "rejected";
  runId?: string;
  error?: Problem;
}

export interface CommandOptions {
  /** Called once the server has stored the command, which may be long before it is applied. */
  onAccepted?: (ack: Ack) => void;
  /** Stops waiting and retrying. A command that is stored already still takes effect. */
  signal?: AbortSignal;
}
