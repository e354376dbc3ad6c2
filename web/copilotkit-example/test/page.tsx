/** Nothing but the stock chat, for the tests of A2UI and MCP Apps. */

import "@copilotkit/react-core/v2/styles.css";
import { basicCatalog } from "@copilotkit/a2ui-renderer";
import { CopilotChat, CopilotKit } from "@copilotkit/react-core/v2";
import { createRoot } from "react-dom/client";

const query = new URLSearchParams(location.search);

createRoot(document.getElementById("root") as HTMLElement).render(
  <CopilotKit
    runtimeUrl={query.get("runtime") ?? "/copilotkit"}
    agent={query.get("agent") ?? undefined}
    threadId={query.get("thread") ?? undefined}
    a2ui={query.has("catalog") ? { catalog: basicCatalog } : undefined}
    enableInspector={false}
    showDevConsole={false}
  >
    <CopilotChat />
  </CopilotKit>,
);
