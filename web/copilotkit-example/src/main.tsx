import "@copilotkit/react-core/v2/styles.css";
import "./styles.css";
import { CopilotKit } from "@copilotkit/react-core/v2";
import { RunwireAgent } from "@runwire/client";
import { createRoot } from "react-dom/client";
import { Chat } from "./Chat";
import { PackingList } from "./PackingList";
import { Trips } from "./Trips";
import { useThreadInUrl } from "./useThreadInUrl";

/** `runtimeUrl` is enough. `?via=single` and `?via=client` show two other ways in. */
function otherWayIn() {
  switch (new URLSearchParams(location.search).get("via")) {
    case "single":
      return { useSingleEndpoint: true };
    case "client": {
      // Under an id that the runtime also lists, such as `default`, the runtime's agent would win.
      const resuming = new RunwireAgent({ url: "/agents/packer" });
      return { agent: "resuming", agents__unsafe_dev_only: { resuming } };
    }
  }
}

const wayIn = otherWayIn();

function App() {
  const [threadId, openThread] = useThreadInUrl();
  return (
    <CopilotKit
      runtimeUrl="/copilotkit"
      threadId={threadId}
      enableInspector={false}
      showDevConsole={false}
      {...wayIn}
    >
      <Trips current={threadId} onOpen={openThread} />
      <Chat />
      <PackingList />
    </CopilotKit>
  );
}

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
