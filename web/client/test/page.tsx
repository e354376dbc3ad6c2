/** The page that tests/browser/test_client*.py drive. */

import type { Message } from "@ag-ui/client";
import { memo, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import * as library from "../src/index.js";
import { RunwireProvider, useApprovals, useCommands, useThread } from "../src/react.js";

const root = createRoot(document.body.appendChild(document.createElement("main")));
/** The id of each message, once for every time that it rendered. */
const renders: string[] = [];

const Block = memo(({ message }: { message: Message }) => {
  renders.push(message.id);
  return <li>{typeof message.content === "string" ? message.content : ""}</li>;
});

function Transcript({ id }: { id: string }) {
  const { messages, status, loaded } = useThread(id);
  return (
    <ol data-thread={id} data-status={loaded || status !== "ready" ? status : "loading"}>
      {messages.map((message) => (
        <Block key={message.id} message={message} />
      ))}
    </ol>
  );
}

function Approve({ approval }: { approval: library.Approval }) {
  const { approve } = useCommands(approval.threadId);
  return (
    <button type="button" data-approve={approval.threadId} onClick={() => approve(approval.id)}>
      Approve
    </button>
  );
}

function Inbox() {
  return useApprovals().approvals.map((one) => (
    <Approve key={one.threadId + one.id} approval={one} />
  ));
}

function show(client: library.Runwire, ids: string[], inbox = false) {
  root.render(
    <StrictMode>
      <RunwireProvider client={client}>
        {inbox && <Inbox />}
        {ids.map((id) => (
          <Transcript key={id} id={id} />
        ))}
      </RunwireProvider>
    </StrictMode>,
  );
}

function until<Snapshot>(store: library.Store<Snapshot>, holds: (now: Snapshot) => boolean) {
  return new Promise<Snapshot>((resolve) => {
    const look = () => {
      if (!holds(store.get())) return;
      resolve(store.get());
      unsubscribe();
    };
    const unsubscribe = store.subscribe(look);
    look();
  });
}

Object.assign(window, library, { renders, show, until });
