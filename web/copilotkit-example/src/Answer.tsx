import {
  CopilotChatAssistantMessage,
  type CopilotChatAssistantMessageProps,
  useAgent,
  useCopilotKit,
} from "@copilotkit/react-core/v2";
import { useCallback, useSyncExternalStore } from "react";

/**
 * To regenerate, post the history up to the user's message. Runwire then makes the last model call
 * again, and runs no finished tool. It does so only for the newest answer.
 */
function RegenerableMessage(props: CopilotChatAssistantMessageProps) {
  const { copilotkit } = useCopilotKit();
  const { agent } = useAgent({ updates: [] });
  const subscribe = useCallback(
    (onMessagesChanged: () => void) => agent.subscribe({ onMessagesChanged }).unsubscribe,
    [agent],
  );
  const isNewest = useSyncExternalStore(
    subscribe,
    () => agent.messages.at(-1)?.id === props.message.id,
  );

  function regenerate() {
    if (agent.isRunning || agent.pendingInterrupts.length > 0) return;
    const asked = agent.messages.findLastIndex(({ role }) => role === "user");
    agent.setMessages(agent.messages.slice(0, asked + 1));
    void copilotkit.runAgent({ agent });
  }

  return (
    <CopilotChatAssistantMessage {...props} onRegenerate={isNewest ? regenerate : undefined} />
  );
}

// The slot's type asks for the stock component's parts as well.
export const Answer = Object.assign(RegenerableMessage, CopilotChatAssistantMessage);
