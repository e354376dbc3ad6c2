// Written by `make types` from protocol/runwire_protocol. Edit the models there.

import type {
  AGUIEvent as Event,
  AgentCapabilities,
  ContentPart,
  Interrupt,
  Message,
} from "@ag-ui/client";

/** A command's acknowledgement. */
export interface Ack {
  decision?: StandingDecision;
  limit?: string;
  type: "ack";
  /** The command's id. There is none only if a socket message had none that could be read. */
  id: string | null;
  status: CommandStatus;
  /** The run that carries the command out. */
  runId?: string;
  error?: ErrorInfo;
}

/** The body of every error, as RFC 9457 defines it. */
export interface ProblemDocument {
  decision?: StandingDecision;
  limit?: string;
  type: string;
  title: string;
  status: number;
  /** Stable, for programs to compare. */
  code: string;
  detail: string;
}

export interface Health {
  status: "ok";
}

export interface Paged {
  /** Pass it as `cursor` for the next page. The last page has none. */
  nextCursor: string | null;
}

export interface AgentInfo {
  name: string;
  description: string;
  capabilities: AgentCapabilities;
}

export interface AgentList {
  agents: AgentInfo[];
}

export interface ThreadSummary {
  id: string;
  agent: string;
  owner: string | null;
  name: string | null;
  archived: boolean;
  metadata: Record<string, unknown>;
  status: ThreadStatus;
  createdAt: string;
  updatedAt: string;
}

export interface ThreadPage {
  nextCursor: string | null;
  threads: ThreadSummary[];
}

/** A thread as of `cursor`. */
export interface Thread {
  id: string;
  agent: string;
  owner: string | null;
  name: string | null;
  archived: boolean;
  metadata: Record<string, unknown>;
  status: ThreadStatus;
  createdAt: string;
  updatedAt: string;
  messages: Message[];
  state: Record<string, unknown>;
  /** Those that are open. */
  interrupts: Interrupt[];
  waiting: WaitingMessage[];
  activeRunId: string | null;
  branchId: number;
  cursor: number;
}

export interface MessagePage {
  nextCursor: string | null;
  messages: Message[];
}

export interface LogEntry {
  cursor: number;
  /** When the event was committed. */
  at: string;
  event: Event;
}

export interface LogPage {
  nextCursor: string | null;
  log: LogEntry[];
}

/** The tokens that a run used of one model. */
export interface Usage {
  provider?: string;
  model?: string;
  inputTokens?: number;
  outputTokens?: number;
  totalTokens?: number;
  reasoningTokens?: number;
  cachedInputTokens?: number;
  cacheWriteInputTokens?: number;
}

export interface Run {
  id: string;
  kind: RunKind;
  status: RunStatus;
  attempts: number;
  threadId: string;
  usage: Usage[];
  error: ErrorInfo | null;
  firstCursor: number | null;
  lastCursor: number | null;
  createdAt: string;
  startedAt: string | null;
  endedAt: string | null;
}

/** A run with what came of it. */
export interface RunResult {
  id: string;
  kind: RunKind;
  status: RunStatus;
  attempts: number;
  threadId: string;
  usage: Usage[];
  error: ErrorInfo | null;
  firstCursor: number | null;
  lastCursor: number | null;
  createdAt: string;
  startedAt: string | null;
  endedAt: string | null;
  /** What the graph returned, if the run has succeeded and is a job's or an entrypoint's. */
  result: unknown;
  /** The thread's open interrupts, if the run has paused or is queued. */
  interrupts: Interrupt[];
}

export interface RunPage {
  nextCursor: string | null;
  runs: Run[];
}

export interface Schedule {
  id: string;
  agent: string;
  owner: string | null;
  /** With none, each run has a new thread. */
  threadId: string | null;
  metadata: Record<string, unknown>;
  /** A schedule that ticks only once has none. */
  cron: string | null;
  timezone: string | null;
  paused: boolean;
  /** It has had its last tick, or its thread was deleted. */
  ended: boolean;
  /** It is past while a tick waits. A schedule that is paused or has ended has none. */
  nextRunAt: string | null;
  lastRunAt: string | null;
  /** Why the latest tick has no run. */
  error: ErrorInfo | null;
  /** How many ticks were refused for good. */
  refusedTicks: number;
  createdAt: string;
}

export interface ScheduleContents {
  id: string;
  agent: string;
  owner: string | null;
  threadId: string | null;
  metadata: Record<string, unknown>;
  cron: string | null;
  timezone: string | null;
  paused: boolean;
  ended: boolean;
  nextRunAt: string | null;
  lastRunAt: string | null;
  error: ErrorInfo | null;
  refusedTicks: number;
  createdAt: string;
  /** A schedule that has ended keeps none. */
  input: unknown;
}

export interface SchedulePage {
  nextCursor: string | null;
  schedules: Schedule[];
}

export interface ScheduledRun {
  id: string;
  kind: RunKind;
  status: RunStatus;
  attempts: number;
  threadId: string;
  usage: Usage[];
  error: ErrorInfo | null;
  firstCursor: number | null;
  lastCursor: number | null;
  createdAt: string;
  startedAt: string | null;
  endedAt: string | null;
  /** When the run was due. */
  tick: string;
}

export interface ScheduledRunPage {
  nextCursor: string | null;
  runs: ScheduledRun[];
}

export interface Branch {
  id: number;
  parentId: number | null;
  /** The user message at which it leaves its parent. */
  messageId: string | null;
  current: boolean;
  createdAt: string;
}

export interface BranchContents {
  id: number;
  parentId: number | null;
  messageId: string | null;
  current: boolean;
  createdAt: string;
  messages: Message[];
  state: Record<string, unknown>;
}

export interface BranchPage {
  nextCursor: string | null;
  branches: Branch[];
}

/** What one person sent. */
export interface Decision {
  actor: string | null;
  status: InterruptStatus;
  /** A cancellation has none, nor has a free answer, which only the graph can read. */
  verdict: ApprovalVerdict | null;
  payload: unknown;
  /** The payload's `reason`, if any. It is text, unless a free answer put something else there. */
  reason: unknown;
  evenIfChanged: boolean;
  at: string;
}

/** An interrupt with its decisions: an entry of the approval inbox or of the audit trail. */
export interface Approval {
  /** The interrupt's id. */
  id: string;
  agent: string;
  owner: string | null;
  status: InterruptStatus;
  tool: string | null;
  approvers: number;
  threadId: string;
  threadDeleted: boolean;
  runId: string;
  interrupt: Interrupt;
  /** The value that the graph gave to `interrupt()`. */
  question: unknown;
  /** What the graph asked when it went on, if that was something else. */
  laterQuestion: unknown;
  /** The call's arguments, as they were shown. */
  args: Record<string, unknown> | null;
  /** The arguments with which the call went ahead. */
  usedArgs: Record<string, unknown> | null;
  /** A free answer has none, since only the graph can read it. */
  verdict: ApprovalVerdict | null;
  /** What `interrupt()` returned, or was to return. */
  answer: unknown;
  delivered: boolean;
  /** What came of the decision, once that is known. */
  outcome: ApprovalOutcome | null;
  decision: StandingDecision | null;
  decisions: Decision[];
  createdAt: string;
  expiresAt: string | null;
  decidedAt: string | null;
}

export interface ApprovalPage {
  nextCursor: string | null;
  approvals: Approval[];
}

export interface RemovedApprovals {
  removed: number;
}

/** An item of LangGraph's store. */
export interface Memory {
  namespace: string[];
  key: string;
  /** An object, unless a graph has stored something else. */
  value: unknown;
  createdAt: string;
  updatedAt: string;
  /** As it was before this read, which may have put it off. */
  expiresAt: string | null;
  /** With a query, the cosine similarity of its nearest text. */
  score: number | null;
}

export interface MemoryPage {
  nextCursor: string | null;
  memories: Memory[];
}

export interface NamespacePage {
  nextCursor: string | null;
  namespaces: string[][];
}

/** An event of a thread, as a feed of many threads gives it. */
export interface Frame {
  threadId: string;
  /** Of a restatement's frames, only the last has one. */
  cursor: number | null;
  event: Event;
}

/** A thread that a feed of many threads cannot follow. The other threads go on. */
export interface Unfollowed {
  decision?: StandingDecision;
  limit?: string;
  error: ErrorInfo;
  threadId: string;
}

export interface Poll {
  frames: (Frame | Unfollowed)[];
}

/** Quantiles in seconds. With a `count` of 0 there are none. */
export interface Timing {
  count: number;
  p50: number | null;
  p95: number | null;
}

export interface Resumes {
  count: number;
  successRate: number | null;
}

/** The deployment's figures for some span of time. */
export interface Period {
  firstByte: Timing;
  firstEvent: Timing;
  eventGap: Timing;
  approvalWait: Timing;
  resumes: Resumes;
  runs: number;
  failedRuns: number;
  takeovers: number;
  inputTokens: number;
  outputTokens: number;
}

export interface Minute {
  firstByte: Timing;
  firstEvent: Timing;
  eventGap: Timing;
  approvalWait: Timing;
  resumes: Resumes;
  runs: number;
  failedRuns: number;
  takeovers: number;
  inputTokens: number;
  outputTokens: number;
  start: string;
}

export interface Gauges {
  queuedRuns: number;
  runningRuns: number;
  openApprovals: number;
  pendingWebhooks: number;
}

export interface Stats {
  now: Gauges;
  total: Period;
  /** Oldest first. */
  minutes: Minute[];
}

export interface EndedRun {
  id: string;
  kind: RunKind;
  status: RunStatus;
  attempts: number;
  threadId: string;
  usage: Usage[];
  error: ErrorInfo | null;
  firstCursor: number | null;
  lastCursor: number | null;
  createdAt: string;
  startedAt: string | null;
  endedAt: string | null;
  agent: string;
}

export interface RunWebhook {
  type: "run.ended";
  timestamp: string;
  data: EndedRun;
}

export interface ApprovalWebhook {
  type: "approval.requested" | "approval.decided";
  timestamp: string;
  data: Approval;
}

export interface Stop {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "stop";
  runId?: string | null;
}

export interface Verdict {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "approve" | "deny";
  interruptId: string;
  editedArgs?: Record<string, unknown> | null;
  reason?: string | null;
  evenIfChanged?: boolean | null;
}

export interface Resolve {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "resolve";
  interruptId: string;
  status: "resolved" | "cancelled";
  payload?: unknown;
  evenIfChanged?: boolean | null;
}

export interface Say {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "steer" | "follow_up";
  message: NewMessage;
}

export interface Withdraw {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "withdraw";
  messageId: string;
}

export interface EditState {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "edit_state";
  patch: Record<string, unknown>[];
}

export interface Retry {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "retry";
}

export interface Rewind {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "rewind";
  messageId: string;
  content?: string | ContentPart[] | null;
}

export interface SwitchBranch {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "switch_branch";
  branchId: number;
}

export interface Subscription {
  id: string;
  threadId: string;
  actor?: string | null;
  type: "subscribe" | "unsubscribe";
  after?: number | null;
  messages?: number | null;
}

/** How an interrupt was settled. */
export interface StandingDecision {
  status: InterruptStatus;
  payload: unknown;
}

export type CommandStatus = "accepted" | "applied" | "rejected";

/** Why a run failed, or why a command was rejected. */
export interface ErrorInfo {
  /** Stable, for programs to compare. */
  code: string;
  /** One line that is safe to show to a user. */
  message: string;
}

export type ThreadStatus = "idle" | "running" | "interrupted";

/** A user's message that is stored, but has not entered the transcript yet. */
export interface WaitingMessage {
  id: string;
  content: string | ContentPart[];
  mode: WaitingMode;
  /** Marks one whose `content` is only the start of a very long text. */
  metadata?: Record<string, unknown>;
}

export type RunKind = "turn" | "resume" | "continue" | "retry" | "regenerate" | "rewind" | "switch" | "edit" | "close" | "notice";

export type RunStatus = "queued" | "running" | "succeeded" | "interrupted" | "cancelled" | "failed";

export type InterruptStatus = "open" | "resolved" | "cancelled" | "expired" | "withdrawn";

export type ApprovalVerdict = "approved" | "denied";

export type ApprovalOutcome = "delivered" | "call_skipped" | "turn_ended" | "question_changed" | "refused" | "not_asked" | "edited" | "unknown";

export interface NewMessage {
  id: string;
  content: string | ContentPart[];
  role?: "user";
}

export type WaitingMode = "steer" | "follow_up";

export type StoredCommand = Stop | Verdict | Resolve | Say | Withdraw | EditState | Retry | Rewind | SwitchBranch;
