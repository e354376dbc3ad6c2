import { newId } from "./ids.js";
import type {
  Ack,
  Command,
  CommandOptions,
  Content,
  Json,
  PatchOperation,
  Waiver,
} from "./types.js";

export type Commander = (command: Command, options?: CommandOptions) => Promise<Ack>;
type Signed = { actor?: string };
type Reasoned = Signed & { reason?: string };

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
    approve: (interruptId: string, verdict?: Reasoned & Waiver & { editedArgs?: Json }) =>
      command({ type: "approve", interruptId, ...verdict }),
    /** The paused code gets the "no" that it has declared, or else does not go on. */
    deny: (interruptId: string, verdict?: Reasoned) =>
      command({ type: "deny", interruptId, ...verdict }),
    /** The graph gets `payload` as it is, and may take any value for a yes. To say no, `deny`. */
    resolve: (interruptId: string, payload: unknown, options?: Signed & Waiver) =>
      command({ type: "resolve", interruptId, status: "resolved", payload, ...options }),
    /** Leave an interrupt unanswered, which ends the turn. */
    cancel: (interruptId: string) => command({ type: "resolve", interruptId, status: "cancelled" }),
    steer: say("steer"),
    followUp: say("follow_up"),
    withdraw: (messageId: string) => command({ type: "withdraw", messageId }),
    editState: (patch: PatchOperation[]) => command({ type: "edit_state", patch }),
    /** Go on from the step that failed. What had finished is not done again. */
    retry: () => command({ type: "retry" }),
    /** Take a turn again on a new branch, tools and all, or with `content` edit its message. */
    rewind: (messageId: string, content?: Content) =>
      command({ type: "rewind", messageId, content }),
    switchBranch: (branchId: number) => command({ type: "switch_branch", branchId }),
  };
}

export type Controls = ReturnType<typeof controls>;
