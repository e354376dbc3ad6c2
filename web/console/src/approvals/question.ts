/** Putting an interrupt into words: what it asks, what has changed, and what a no will do. */

import { interruptMarks } from "@runwire/client";
import type { Interrupt } from "../blocks/pipeline";
import { sentence } from "../ui/format";
import { type Fields, fieldsOf, isFields, listOf, pretty, show } from "../ui/values";

/** These say how to ask, and are no part of what is asked. */
const SETTINGS = /^(reason|approvers|response_?schema|tool_?call_?id|expires_?in_?seconds)$/i;

const DENIALS = {
  answer: "Deny gives the agent its own answer for no, and it goes on.",
  skip_call: "Deny skips this call. The agent is told, and goes on.",
  end_turn: "Deny ends the turn. The step that asks does not go on.",
};

/** Whether Runwire has worded the question: for a tool's approval, a breakpoint or the budget. */
export const isGate = (interrupt: Interrupt) =>
  interrupt.reason.startsWith("runwire:") && !interruptMarks(interrupt).onDeny;

export const isBudget = (interrupt: Interrupt) =>
  isGate(interrupt) && interrupt.reason === "runwire:budget";

const rawOf = ({ metadata }: Interrupt) => fieldsOf(metadata?.langgraph).raw;

export function titleOf(interrupt: Interrupt): string {
  const { tool } = interruptMarks(interrupt);
  if (isBudget(interrupt)) return "Step budget reached";
  return tool ? sentence(show(tool)) : "A question";
}

/** Whether the interrupt's schema takes that value of `approved`. */
export function allows({ responseSchema }: Interrupt, approved: boolean): boolean {
  const field = fieldsOf(fieldsOf(responseSchema?.properties).approved);
  return listOf(field.enum ?? [approved]).includes(approved);
}

export function denialOf(interrupt: Interrupt): string | undefined {
  const { onDeny } = interruptMarks(interrupt);
  if (onDeny) return DENIALS[onDeny];
  if (!isGate(interrupt)) return undefined;
  if (isBudget(interrupt)) return "If you end the turn, the work so far is kept.";
  if (interrupt.reason !== "runwire:tool_call") return "Deny ends the turn.";
  return allows(interrupt, false)
    ? "Deny tells the agent not to make this call."
    : "Deny keeps this call from being made, and may end the turn.";
}

/** The fields of the graph's question that its message leaves out, or cuts short. */
export function detailsOf(interrupt: Interrupt): Fields {
  const raw = rawOf(interrupt) ?? {};
  const { message = "" } = interrupt;
  if (isGate(interrupt) || show(raw) === message) return {};
  const isSaid = (name: string, value: unknown) =>
    `\n${message}\n`.includes(
      ["message", "question"].includes(name) ? `\n${show(value)}\n` : `\n${name}: ${show(value)}\n`,
    );
  const fields = Object.entries(isFields(raw) ? raw : { value: raw });
  return Object.fromEntries(
    fields.filter(([name, value]) => !SETTINGS.test(name) && !isSaid(name, value)),
  );
}

/** Each field that differs, as "old → new". Nested fields are named with dots. */
export function differences(before: unknown, after: unknown, name = ""): Fields {
  if (pretty(before) === pretty(after)) return {};
  if (!isFields(before) || !isFields(after)) {
    return { [name || "question"]: `${show(before) || "nothing"} → ${show(after) || "nothing"}` };
  }
  const nested = Object.keys({ ...before, ...after }).flatMap((key) =>
    Object.entries(differences(before[key], after[key], name ? `${name}.${key}` : key)),
  );
  return Object.fromEntries(nested);
}

/** How a question that is put again differs from the one before it. */
export function changesOf(interrupt: Interrupt): Fields {
  const { previous, args } = interruptMarks(interrupt);
  if (!previous) return {};
  const inArguments = differences(previous.args ?? {}, args ?? {});
  const inQuestion = differences(previous.question, rawOf(interrupt));
  if (!isGate(interrupt)) return { ...inArguments, ...inQuestion };
  // A gate's own value is the middleware's, and is shown only if nothing else explains the change.
  const inMessage = differences(previous.message ?? "", interrupt.message ?? "");
  return [inArguments, inMessage, inQuestion].find((one) => Object.keys(one).length > 0) ?? {};
}
