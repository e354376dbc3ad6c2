/**
 * Giving assistant-ui only what it can draw.
 *
 * Once a run's output has begun, it keeps text that a snapshot takes back, and it takes a user's
 * message for the assistant's. It also expects one run on a stream. In each of those cases the page
 * visits the thread again, which restates it and goes on from there.
 */

import type { AGUIEvent, AgentSubscriber, Interrupt, Message } from "@ag-ui/client";

interface Hooks {
  isVisit: boolean;
  onTaken(): unknown;
  onQueued(): unknown;
  onMessages(messages: readonly Message[]): unknown;
  revisit(): unknown;
}

export function drawable(page: AgentSubscriber, hooks: Hooks): AgentSubscriber {
  let runs = 0;
  let hasOutput = false;

  function cannotDraw(event: AGUIEvent): boolean {
    switch (event.type) {
      case "RUN_STARTED":
        return ++runs > 1;
      case "MESSAGES_SNAPSHOT":
        return hasOutput;
      case "TEXT_MESSAGE_START":
      case "TOOL_CALL_START":
      case "REASONING_MESSAGE_START":
        hasOutput = true;
        return "role" in event && event.role === "user";
      default:
        return false;
    }
  }

  return {
    ...page,
    onEvent({ event }) {
      hooks.onTaken();
      if (event.type === "CUSTOM" && event.name === "runwire.queued") hooks.onQueued();
      if (cannotDraw(event as AGUIEvent)) hooks.revisit();
    },
    onMessagesChanged({ messages }) {
      if (!hasOutput) hooks.onMessages(messages);
    },
    onRunFinishedEvent(finished) {
      const { event, messages } = finished;
      if (event.outcome?.type !== "interrupt") return page.onRunFinishedEvent?.(finished);
      const interrupts = event.outcome.interrupts.map(asToolApproval);
      // With no output of its own, the run has no message on the page that could hold interrupts.
      if (!hasOutput) {
        if (!hooks.isVisit) return void hooks.revisit();
        const snapshot = { type: "MESSAGES_SNAPSHOT", messages: asking(messages, interrupts) };
        page.onMessagesSnapshotEvent?.({ ...finished, event: snapshot as never });
      }
      const outcome = { ...event.outcome, interrupts };
      return page.onRunFinishedEvent?.({ ...finished, event: { ...event, outcome } });
    },
    onRunFinalized(finalized) {
      hooks.onMessages(finalized.messages);
      return page.onRunFinalized?.(finalized);
    },
  };
}

/**
 * Under this reason a call gets assistant-ui's own Allow and Deny. Deny answers `{approved: false}`,
 * which a graph that has not declared that field may take for a yes.
 */
function asToolApproval(interrupt: Interrupt): Interrupt {
  const { additionalProperties: _, ...schema } = interrupt.responseSchema ?? {};
  const fields = schema.properties as Record<string, unknown> | undefined;
  if (!interrupt.toolCallId || !fields?.approved) return interrupt;
  // It takes no schema with a constraint that it cannot read. The server checks the whole one.
  const properties = { ...fields, approved: { type: "boolean" } };
  return { ...interrupt, reason: "tool_call", responseSchema: { ...schema, properties } };
}

/** Put them on the last turn's last reply, where assistant-ui looks for those that it has stored. */
function asking(messages: readonly Message[], interrupts: Interrupt[]): readonly Message[] {
  const last = messages.findLast(({ role }) => role === "assistant" || role === "user");
  if (last?.role !== "assistant") return messages;
  const metadata = { ...last.metadata, custom: { agui: { interrupts } } };
  return messages.map((message) => (message === last ? { ...last, metadata } : message));
}
