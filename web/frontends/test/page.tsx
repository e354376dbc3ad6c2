/** assistant-ui's own primitives, with a thread list, for a test to drive through `window`. */

import {
  AssistantRuntimeProvider,
  MessagePrimitive,
  ThreadPrimitive,
  useAui,
} from "@assistant-ui/react";
import { useAgUiRuntime, useAgUiSteerAway } from "@assistant-ui/react-ag-ui";
import { AssistantUiAgent } from "@runwire/client/assistant-ui";
import { useEffect, useMemo, useState } from "react";
import { createRoot } from "react-dom/client";
import * as address from "../src/address";

const url = `${address.server}/agents/${address.agent}`;

function App() {
  const [threadId, setThreadId] = useState(address.namedThread() ?? "");
  const agent = useMemo(() => new AssistantUiAgent({ url, threadId }), [threadId]);
  async function onSwitchToThread(id: string) {
    setThreadId(id);
    await new Promise((endSwitch) => Object.assign(window, { endSwitch }));
    return { messages: [] };
  }
  const adapters = { threadList: { threadId, onSwitchToThread } };
  const runtime = useAgUiRuntime({ agent, adapters, resumeTranscript: "appended" });
  return (
    <AssistantRuntimeProvider runtime={runtime}>
      <Thread agent={agent} />
    </AssistantRuntimeProvider>
  );
}

function Thread({ agent }: { agent: AssistantUiAgent }) {
  const aui = useAui();
  useEffect(() => agent.attach(aui), [agent, aui]);
  Object.assign(window, { aui, steerAway: useAgUiSteerAway() });
  return <ThreadPrimitive.Messages components={{ Message }} />;
}

function Message() {
  return (
    <li>
      <MessagePrimitive.Parts />
    </li>
  );
}

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
