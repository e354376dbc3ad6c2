import { newId } from "./ids.js";
import type { Ack, Command, CommandOptions, Content, Json, PatchOperation } from "./types.js";

export type Commander = (command: Command, options?: CommandOptions) => Promise<Ack>;
type Verdict = { reason?: string; actor?: string };

/**
 * One thread's commands. Each resolves with its `applied` acknowledgement, or throws a
 * `RunwireError` if it is rejected. Until then it is tried again under the same id.
 */
export function controls(command: Commander) {
  const say = (type: "steer" | "follow_up") => (content: Content, options?: CommandOptions) =>
    command({ type, message: { id: newId(), content } }, options);
  return {
    command,
    /** Stop that run, or with no id all that is running, queued or paused. */
    stop: (runId?: string) => command({ type: "stop", runId }),
    approve: (interruptId: string, verdict?: Verdict & { editedArgs?: Json }) =>
      command({ type: "approve", interruptId, ...verdict }),
    deny: (interruptId: string, verdict?: Verdict) =>
      command({ type: "deny", interruptId, ...verdict }),
    resolve: (interruptId: string, payload: unknown) =>
      command({ type: "resolve", interruptId, status: "resolved", payload }),
    /** Leave an interrupt unanswered, which ends the turn. */
    cancel: (interruptId: string) => command({ type: "resolve", interruptId, status: "cancelled" }),
    steer: say("steer"),
    followUp: say("follow_up"),
    withdraw: (messageId: string) => command({ type: "withdraw", messageId }),
    editState: (patch: PatchOperation[]) => command({ type: "edit_state", patch }),
    /** Regenerate from a user message, or with `content` edit it, on a new branch. */
    rewind: (messageId: string, content?: Content) =>
      command({ type: "rewind", messageId, content }),
    switchBranch: (branchId: number) => command({ type: "switch_branch", branchId }),
  };
}

export type Controls = ReturnType<typeof controls>;
