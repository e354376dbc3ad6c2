import {
  CopilotChat,
  useAgent,
  useConfigureSuggestions,
  useCopilotKit,
  useDefaultRenderTool,
  useFrontendTool,
  useInterrupt,
} from "@copilotkit/react-core/v2";
import { useMemo } from "react";
import { z } from "zod";

const LABELS = {
  welcomeMessageText: "Where are you going?",
  chatInputPlaceholder: "Try “pack for Lisbon”, “buy sunscreen” or “dark theme”",
  chatDisclaimerText: "Reload, or open a second tab, at any moment.",
};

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
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map(({ id, message }) => (
          <fieldset key={id} className="approval">
            <legend>Approval</legend>
            <p>{message}</p>
            <button type="button" onClick={() => resolve({ approved: true }, id)}>
              Approve
            </button>
            <button type="button" onClick={() => resolve({ approved: false }, id)}>
              Deny
            </button>
          </fieldset>
        ))}
      </>
    ),
  });

  useConfigureSuggestions({ instructions: "Suggest next steps for packing.", maxSuggestions: 3 });

  return (
    <main>
      <CopilotChat labels={LABELS} messageView={useRegenerateButton()} />
    </main>
  );
}

/** To regenerate, post the history up to the user's message. Runwire starts a new branch there. */
function useRegenerateButton() {
  const { copilotkit } = useCopilotKit();
  const { agent } = useAgent({ updates: [] });
  return useMemo(() => {
    function onRegenerate(answer: { id: string }) {
      if (agent.isRunning) return;
      const { messages } = agent;
      const at = messages.findIndex(({ id }) => id === answer.id);
      const asked = messages.findLastIndex(({ role }, index) => role === "user" && index < at);
      agent.setMessages(messages.slice(0, asked + 1));
      void copilotkit.runAgent({ agent });
    }
    return { assistantMessage: { onRegenerate } };
  }, [agent, copilotkit]);
}
