import {
  CopilotChat,
  useAgent,
  useConfigureSuggestions,
  useDefaultRenderTool,
  useFrontendTool,
  useInterrupt,
} from "@copilotkit/react-core/v2";
import { useEffect, useState } from "react";
import { z } from "zod";
import { Answer } from "./Answer";
import { Approval } from "./Approval";

const LABELS = {
  welcomeMessageText: "Where are you going?",
  chatInputPlaceholder: "Try “pack for Lisbon”, “buy sunscreen” or “dark theme”",
  chatDisclaimerText: "Reload, or open a second tab, at any moment.",
};
const MESSAGE_VIEW = { assistantMessage: Answer };

export function Chat() {
  useFrontendTool({
    name: "set_theme",
    description: "Switch the page between its light and dark themes.",
    parameters: z.object({ theme: z.enum(["light", "dark"]) }),
    reconnectBehavior: "resume-pending",
    handler: async ({ theme }) => {
      document.documentElement.classList.toggle("dark", theme === "dark");
      return `The page is ${theme} now.`;
    },
  });

  useDefaultRenderTool({
    render: ({ name, result }) => (
      <p className="tool">
        <code>{name}</code> {result ?? "…"}
      </p>
    ),
  });

  useInterrupt({
    render: ({ interrupts, resolve, cancel }) => (
      <>
        {interrupts.map((interrupt) => (
          <Approval key={interrupt.id} {...{ interrupt, resolve, cancel }} />
        ))}
      </>
    ),
  });

  useConfigureSuggestions({ instructions: "Suggest next steps for packing.", maxSuggestions: 3 });

  const isDeleted = useIsDeleted();
  return (
    <main>
      {isDeleted && (
        <p role="alert">This trip was deleted, so that was not sent. Start a new trip.</p>
      )}
      <CopilotChat labels={LABELS} messageView={MESSAGE_VIEW} />
    </main>
  );
}

/** Runwire refuses the history of a thread that has been deleted, as in another tab. */
function useIsDeleted() {
  const { agent } = useAgent({ updates: [] });
  const [isDeleted, setDeleted] = useState(false);
  useEffect(
    () =>
      agent.subscribe({
        onRunInitialized: () => setDeleted(false),
        onRunFailed: ({ error }) => setDeleted("status" in error && error.status === 410),
      }).unsubscribe,
    [agent],
  );
  return isDeleted;
}
