import { useChat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from "ai";
import { agent, namedThread, nameThread, server } from "../address";
import { Chat, type Line } from "../Chat";

type Message = UIMessage<{ stale?: boolean; cursor?: number }>;

const api = `${server}/ai-sdk/${agent}`;
const id = namedThread() ?? nameThread(crypto.randomUUID());
const load = (): Promise<Message[]> => fetch(`${api}/${id}/messages`).then((r) => r.json());
let loaded = await load();
const rest = () => ({ api: `${api}/${id}/stream?after=${loaded.at(-1)?.metadata?.cursor ?? 0}` });

export function Page() {
  const chat = useChat({
    id,
    messages: loaded,
    resume: true,
    transport: new DefaultChatTransport({ api, prepareReconnectToStreamRequest: rest }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    async onFinish({ message }) {
      if (!message.metadata?.stale) return;
      loaded = await load();
      chat.setMessages(loaded);
      chat.resumeStream();
    },
  });
  const sent = chat.messages.findLast((message) => message.role === "user");
  const stop = () => fetch(`${api}/${id}/stop?message=${sent?.id}`, { method: "POST" });
  const calls = chat.messages.at(-1)?.parts.filter(isToolUIPart) ?? [];
  const asking = calls.find((call) => call.state === "approval-requested");

  return (
    <Chat
      lines={chat.messages.map(lineOf)}
      isRunning={chat.status === "submitted" || chat.status === "streaming"}
      question={asking && `${getToolName(asking)} ${JSON.stringify(asking.input)}`}
      error={chat.error?.message}
      onSend={(text) => chat.sendMessage({ text })}
      onStop={stop}
      onDecide={(approved) =>
        asking && chat.addToolApprovalResponse({ id: asking.approval.id, approved })
      }
      onEdit={(line, text) => chat.sendMessage({ text, messageId: line.id })}
      onRegenerate={(line) => chat.regenerate({ messageId: line.id })}
    />
  );
}

function lineOf({ id, role, parts }: Message): Line {
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
  return { id, role: role === "user" ? "user" : "assistant", text: texts.join("\n") };
}
