import { AssistantRuntimeProvider, useAui, useAuiState } from "@assistant-ui/react";
import { useAgUiRuntime } from "@assistant-ui/react-ag-ui";
import { AssistantUiAgent } from "@runwire/client/assistant-ui";
import { useEffect, useState } from "react";
import * as address from "../address";
import { Button, Chat, type Line } from "../Chat";

const agent = new AssistantUiAgent({
  url: `${address.server}/agents/${address.agent}`,
  threadId: address.namedThread() ?? address.nameThread(crypto.randomUUID()),
});

/** Hiding the chat leaves its run going, as going to another part of an app would. */
export function Page() {
  const [isShown, setShown] = useState(true);
  return (
    <>
      <Button name={isShown ? "Hide" : "Show"} act={() => setShown(!isShown)} />
      {isShown && <Assistant />}
    </>
  );
}

function Assistant() {
  const [error, setError] = useState<Error>();
  const runtime = useAgUiRuntime({ agent, onError: setError });
  return (
    <AssistantRuntimeProvider runtime={runtime}>
      <Thread error={error} />
    </AssistantRuntimeProvider>
  );
}

function Thread({ error }: { error?: Error }) {
  const aui = useAui();
  useEffect(() => agent.attach(aui), [aui]);

  const { messages, isRunning } = useAuiState((state) => state.thread);
  const lines = messages.map(({ id, role, content }): Line => {
    const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
    return { id, role: role === "user" ? "user" : "assistant", text };
  });
  const last = messages.at(-1);
  const asking = last?.content
    .filter((part) => part.type === "tool-call")
    .find(({ approval }) => approval && approval.approved === undefined && !approval.resolution);
  const fork = messages.findLast(({ branchNumber }) => branchNumber > 1);

  function decide(approved: boolean) {
    if (!last || !asking) return;
    const call = aui.thread.message({ id: last.id }).part({ toolCallId: asking.toolCallId });
    call.respondToToolApproval({ approved }).catch(() => {}); // `onError` has been told.
  }

  function edit({ id }: Line, text: string) {
    const composer = aui.thread.message({ id }).composer();
    composer.beginEdit();
    composer.setText(text);
    composer.send();
  }

  return (
    <Chat
      lines={lines}
      isRunning={isRunning}
      question={asking?.approval?.prompt}
      error={error?.message}
      onSend={(text) => aui.thread.append(text)}
      onStop={() => aui.composer.cancel()}
      onDecide={decide}
      onEdit={edit}
      onRegenerate={({ id }) => aui.thread.message({ id }).reload()}
    >
      {fork && !isRunning && (
        <Button
          name="Previous branch"
          act={() => aui.thread.message({ id: fork.id }).switchToBranch({ position: "previous" })}
        />
      )}
    </Chat>
  );
}
