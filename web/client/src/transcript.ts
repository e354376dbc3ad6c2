/** Changes to a list of messages. Each copies only the message that it changes. */

import type { Message, ToolCall } from "@ag-ui/client";
import { keep } from "./value.js";

export type Messages = readonly Message[];
type Marked = { metadata?: Record<string, unknown> };

export function pick<Source extends object, Key extends keyof Source>(
  source: Source,
  ...keys: Key[]
): Pick<Source, Key> {
  const entries = keys.filter((key) => source[key] != null).map((key) => [key, source[key]]);
  return Object.fromEntries(entries);
}

export function marked<Target extends Marked>(target: Target, { metadata }: Marked): Target {
  return metadata ? { ...target, metadata: { ...target.metadata, ...metadata } } : target;
}

/** Change the message with that id. If there is none, start from `fresh`, at the end. */
export function change(
  messages: Messages,
  id: string,
  edit: (message: Message) => Message,
  fresh?: Message,
): Messages {
  const index = messages.findLastIndex((message) => message.id === id);
  const found = messages[index];
  if (found) return messages.with(index, edit(found));
  return fresh ? [...messages, edit(fresh)] : messages;
}

export function callsOf(message: Message): ToolCall[] {
  return (message.role === "assistant" && message.toolCalls) || [];
}

function indexOfCall(messages: Messages, callId: string): number {
  return messages.findLastIndex((message) => callsOf(message).some(({ id }) => id === callId));
}

export function changeCall(
  messages: Messages,
  callId: string,
  edit: (call: ToolCall) => ToolCall,
): Messages {
  const index = indexOfCall(messages, callId);
  const owner = messages[index];
  if (owner?.role !== "assistant") return messages;
  const toolCalls = callsOf(owner).map((call) => (call.id === callId ? edit(call) : call));
  return messages.with(index, { ...owner, toolCalls });
}

/** A result goes behind its call and that message's other results and artifacts, not at the end. */
export function addResult(messages: Messages, result: Message & { role: "tool" }): Messages {
  let place = indexOfCall(messages, result.toolCallId) + 1 || messages.length;
  while (messages[place]?.role === "tool" || messages[place]?.role === "activity") place++;
  return messages.toSpliced(place, 0, result);
}

export function addMissing(messages: Messages, others: Messages): Messages {
  const known = new Set(messages.map(({ id }) => id));
  const missing: Message[] = [];
  for (const message of others) {
    if (!known.has(message.id)) missing.push(message);
    known.add(message.id);
  }
  return missing.length ? [...messages, ...missing] : messages;
}

/** Give `fresh`, made of the objects of `old` wherever they say the same. */
export function reuse(old: Messages, fresh: Messages): Messages {
  const known = new Map(old.map((message) => [message.id, message]));
  return fresh.map((message) => keep(known.get(message.id), message));
}
