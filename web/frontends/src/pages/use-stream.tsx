/** LangGraph's `useStream`. */

import { Client, type Message } from "@langchain/langgraph-sdk";
import { useStream } from "@langchain/langgraph-sdk/react";
import { agent, namedThread, nameThread, server } from "../address";
import { Button, Chat, type Line } from "../Chat";

interface Question {
  action_requests: { name: string }[];
}

const client = new Client({ apiUrl: `${server}/langgraph` });
const threadId = namedThread() ?? nameThread(crypto.randomUUID());
await client.threads.create({ threadId, ifExists: "do_nothing" });

export function Page() {
  const stream = useStream<{ messages: Message[] }, { InterruptType: Question }>({
    client,
    assistantId: agent,
    threadId,
    reconnectOnMount: true,
    fetchStateHistory: { limit: 100 },
  });
  const said = stream.messages.filter(({ type }) => type === "human" || type === "ai");
  const calls = stream.interrupt?.value?.action_requests ?? [];
  const fork = said
    .map((message) => stream.getMessagesMetadata(message))
    .findLast((known) => known?.branch);

  // Unless a run names its checkpoint, the hook goes back to showing the newest branch.
  const checkpoint = stream.branch ? stream.history.at(-1)?.checkpoint : undefined;

  function checkpointBefore(line: Line) {
    const message = said.find(({ id }) => id === line.id) as Message;
    return stream.getMessagesMetadata(message)?.firstSeenState?.parent_checkpoint;
  }

  function decide(isApproved: boolean) {
    const decisions = calls.map(() => ({ type: isApproved ? "approve" : "reject" }));
    stream.submit(null, { checkpoint, command: { resume: { decisions } } });
  }

  return (
    <Chat
      lines={said.map(lineOf)}
      isRunning={stream.isLoading || stream.isThreadLoading}
      question={calls.map(({ name }) => name).join(", ")}
      error={stream.error ? String(stream.error) : undefined}
      onSend={(text) => stream.submit(inputOf(text), { checkpoint })}
      onStop={stream.stop}
      onDecide={decide}
      onEdit={(line, text) => stream.submit(inputOf(text), { checkpoint: checkpointBefore(line) })}
      onRegenerate={(line) => stream.submit(null, { checkpoint: checkpointBefore(line) })}
    >
      {fork?.branchOptions?.map((branch, index) => (
        <Button key={branch} name={`Branch ${index + 1}`} act={() => stream.setBranch(branch)} />
      ))}
    </Chat>
  );
}

function inputOf(text: string): { messages: Message[] } {
  return { messages: [{ type: "human", content: text }] };
}

function lineOf({ id, type, content }: Message): Line {
  const text =
    typeof content === "string"
      ? content
      : content.map((part) => (part.type === "text" ? part.text : "")).join("");
  return { id: id ?? "", role: type === "human" ? "user" : "assistant", text };
}
