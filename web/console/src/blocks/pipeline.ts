/**
 * The one way from a thread's view to the screen: turns of typed blocks.
 *
 * Invariant: a block holds only plain values and objects of the view, so one whose message has not
 * changed is shallowly equal from view to view, and does not render again.
 */

import type { Approval, ThreadView } from "@runwire/client";
import { sentence } from "../ui/format";
import { type Fields, fieldsOf, listOf, marksOf, numberOf, stringOf, textOf } from "../ui/values";

export type Message = ThreadView["messages"][number];
export type Interrupt = Approval["interrupt"];
type Call = NonNullable<Extract<Message, { role: "assistant" }>["toolCalls"]>[number];

export type ToolStatus =
  "preparing" | "running" | "waiting" | "succeeded" | "failed" | "unanswered";

export type Block = { id: string } & (
  | { kind: "thinking"; label: string }
  | {
      kind: "text";
      text: string;
      streaming: boolean;
      preamble: boolean;
      stopped: boolean;
      /** It was a failure that stopped it. That is known only of the last turn. */
      failed?: boolean;
      /** What to say if its provider ended it early. */
      cut?: string;
      lane?: string;
      cited: unknown;
    }
  | { kind: "reasoning"; text: string; streaming: boolean }
  | { kind: "tool"; name: string; label: string; status: ToolStatus; args: string; result: unknown }
  | { kind: "citation"; cited: unknown }
  | { kind: "progress"; message?: string; fraction?: number }
  | { kind: "artifact"; type: string; content: Fields }
  | { kind: "approval"; interrupt: Interrupt }
  | { kind: "error"; message: string; code: string; canRetry: boolean }
);
export type BlockOf<Kind extends Block["kind"]> = Extract<Block, { kind: Kind }>;

export interface Turn {
  id: string;
  /** Missing where the loaded page starts in the middle of a turn. */
  said?: Message;
  blocks: Block[];
}

/** What belongs to each tool call, wherever in the transcript it stands. */
interface Index {
  view: ThreadView;
  results: Map<string, Message>;
  artifacts: Map<string, Block[]>;
}

const callsOf = (message: Message): Call[] =>
  (message.role === "assistant" && message.toolCalls) || [];
const ownerOf = (message: Message) => stringOf(fieldsOf(message.content).toolCallId) ?? "";

function artifact({ id, activityType, content }: Extract<Message, { role: "activity" }>): Block {
  return { kind: "artifact", id, type: activityType, content };
}

function indexOf(view: ThreadView): Index {
  const results = new Map<string, Message>();
  const artifacts = new Map(view.messages.flatMap(callsOf).map(({ id }) => [id, [] as Block[]]));
  for (const message of view.messages) {
    if (message.role === "tool") results.set(message.toolCallId, message);
    if (message.role === "activity") artifacts.get(ownerOf(message))?.push(artifact(message));
  }
  return { view, results, artifacts };
}

function toolStatus(id: string, { view, results }: Index): ToolStatus {
  if (results.has(id)) return marksOf(results.get(id)).status === "failed" ? "failed" : "succeeded";
  if (view.streaming.includes(id)) return "preparing";
  if (view.interrupts.some(({ toolCallId }) => toolCallId === id)) return "waiting";
  return view.running ? "running" : "unanswered";
}

function* toolBlocks(call: Call, index: Index): Generator<Block> {
  const {
    id,
    function: { name, arguments: args },
  } = call;
  const label = stringOf(marksOf(call).label) ?? sentence(name);
  const result = index.results.get(id)?.content;
  yield {
    kind: "tool",
    id: `call:${id}`,
    name,
    label,
    status: toolStatus(id, index),
    args,
    result,
  };
  const progress = index.view.progress[id];
  if (progress) yield { kind: "progress", id: `progress:${id}`, ...progress };
  yield* index.artifacts.get(id) ?? [];
}

const CUT_LABELS: Record<string, string> = {
  length: "Cut off at the token limit",
  content_filter: "Cut off by a content filter",
  refusal: "Refused by the model",
};

function* textBlocks(message: Message, streaming: boolean): Generator<Block> {
  const { id } = message;
  const text = textOf(message.content);
  const { phase, stopped, aside, cut: reason, citations: cited } = marksOf(message);
  const cut = reason ? (CUT_LABELS[String(reason)] ?? "Cut off by the provider") : undefined;
  const preamble = phase ? phase === "preamble" : callsOf(message).length > 0;
  // A subgraph or an agent that was handed the turn has a lane too, but speaks to the user.
  const lane = aside ? sentence(stringOf(fieldsOf(message).name) ?? "sub-agent") : undefined;
  const ending = { stopped: stopped === true, cut };
  if (text.trim() || cut)
    yield { kind: "text", id, text, streaming, preamble, ...ending, lane, cited };
  if (listOf(cited).length > 0 && !lane) yield { kind: "citation", id: `sources:${id}`, cited };
}

function* blocksOf(message: Message, index: Index): Generator<Block> {
  const streaming = index.view.streaming.includes(message.id);
  if (message.role === "reasoning") {
    yield { kind: "reasoning", id: message.id, text: message.content, streaming };
  } else if (message.role === "activity" && !index.artifacts.has(ownerOf(message))) {
    yield artifact(message);
  } else if (message.role === "assistant") {
    yield* textBlocks(message, streaming);
    for (const call of callsOf(message)) yield* toolBlocks(call, index);
  } else if (message.role === "tool" && marksOf(message).phase === "final") {
    yield* textBlocks(message, streaming);
  }
}

/** Whether a block is part of the work, rather than of the answer. */
export function isStep(block: Block): boolean {
  if (block.kind === "text") return block.preamble || block.lane !== undefined;
  return ["reasoning", "tool", "progress"].includes(block.kind);
}

export function isActive(block: Block): boolean {
  if (block.kind === "tool") return block.status === "preparing" || block.status === "running";
  return "streaming" in block && block.streaming;
}

/** Where branches ran and nothing summed them up, their text is all the answer that there is. */
function answered(turn: Turn): Turn {
  if (turn.blocks.some((block) => block.kind === "text" && !isStep(block))) return turn;
  const blocks = turn.blocks.map((block) =>
    block.kind === "text" && !block.stopped ? { ...block, lane: undefined } : block,
  );
  return { ...turn, blocks };
}

const cutByFailure = (block: Block): Block =>
  block.kind === "text" && block.stopped ? { ...block, failed: true } : block;

/** What the thread as a whole adds to its last turn. */
function* closingBlocks(view: ThreadView, { blocks }: Turn, working: boolean): Generator<Block> {
  const last = blocks.at(-1);
  // A run ends just after its answer does, and a row between the two would only flash.
  const isOver = last?.kind === "citation" || (last?.kind === "text" && !isStep(last));
  if (working && !isOver && !blocks.some(isActive))
    yield { kind: "thinking", id: "thinking", label: "Thinking" };
  for (const interrupt of view.interrupts)
    yield { kind: "approval", id: `approval:${interrupt.id}`, interrupt };
  if (view.error)
    yield {
      kind: "error",
      id: "error",
      ...view.error,
      canRetry: view.outcome === "error",
    };
}

/** `working` is true from the moment that a message is sent, which is before its run starts. */
export function toTurns(view: ThreadView, working: boolean): Turn[] {
  const index = indexOf(view);
  let turn: Turn = { id: "", blocks: [] };
  const turns = [turn];
  for (const message of view.messages) {
    if (message.role === "user") {
      turn = { id: message.id, said: message, blocks: [] };
      turns.push(turn);
    }
    turn.blocks.push(...blocksOf(message, index));
  }
  if (view.outcome === "error") turn.blocks = turn.blocks.map(cutByFailure);
  turn.blocks.push(...closingBlocks(view, turn, working));
  const open = working || view.interrupts.length > 0 ? turn : undefined;
  return turns
    .filter(({ said, blocks }) => said || blocks.length > 0)
    .map((each) => (each === open ? each : answered(each)));
}

/** A turn's answer, with one row that names whatever step is under way. */
export function withoutSteps(blocks: Block[]): Block[] {
  const active = blocks.findLast((block) => isStep(block) && isActive(block));
  const answer = blocks.filter((block) => !isStep(block));
  if (!active) return answer;
  return [
    ...answer,
    { kind: "thinking", id: "thinking", label: active.kind === "tool" ? active.label : "Thinking" },
  ];
}

export interface Citation {
  /** Of its source, counted from 1 within the message. */
  number: number;
  end: number;
  url?: string;
  title?: string;
  citedText?: string;
  cursor?: number;
}

export function citationsOf(cited: unknown): Citation[] {
  const numbers = new Map<string, number>();
  return listOf(cited)
    .map(fieldsOf)
    .map((fields) => {
      const [url, title, citedText] = [fields.url, fields.title, fields.citedText].map(stringOf);
      const source = JSON.stringify([url, title, fields.cursor]);
      const number = numbers.get(source) ?? numbers.size + 1;
      numbers.set(source, number);
      return {
        number,
        end: numberOf(fields.end) ?? Infinity,
        url,
        title,
        citedText,
        cursor: numberOf(fields.cursor),
      };
    });
}
