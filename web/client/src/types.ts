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

export interface Run {
  id: string;
  threadId: string;
  kind: string;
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

export interface Decision {
  actor: string | null;
  status: string;
  payload: unknown;
  reason: string | null;
  at: string;
}

export interface Approval {
  /** The interrupt's id. */
  id: string;
  threadId: string;
  runId: string;
  agent: string;
  status: string;
  tool: string | null;
  approvers: number;
  interrupt: Interrupt;
  args: Json | null;
  usedArgs: Json | null;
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

export type Command = { id?: string; actor?: string } & (
  | { type: "stop"; runId?: string }
  | { type: "approve" | "deny"; interruptId: string; editedArgs?: Json; reason?: string }
  | { type: "resolve"; interruptId: string; status: "resolved" | "cancelled"; payload?: unknown }
  | { type: "steer" | "follow_up"; message: { id: string; content: Content } }
  | { type: "withdraw"; messageId: string }
  | { type: "edit_state"; patch: PatchOperation[] }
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
