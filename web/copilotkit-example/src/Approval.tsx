import { type Approval as Audited, interruptMarks } from "@runwire/client";

type Props = {
  interrupt: Audited["interrupt"];
  resolve(payload: unknown, id: string): unknown;
  cancel(id: string): unknown;
};

/**
 * CopilotKit hands an answer to the graph as it is, and `if interrupt(...)` takes even
 * `{approved: false}` for a yes. So Deny answers only with a "no" that the interrupt has declared.
 * Otherwise it cancels, which ends the turn without running the paused code.
 */
export function Approval({ interrupt, resolve, cancel }: Props) {
  const { id, message, reason, responseSchema } = interrupt;
  const { answers, onDeny, previous } = interruptMarks(interrupt);

  function deny() {
    // For a tool's approval, Runwire itself reads the answer, and its schema says which it takes.
    const fields = responseSchema?.properties as { approved?: { enum?: boolean[] } } | undefined;
    const isRunwires = reason.startsWith("runwire:") && !onDeny;
    if (isRunwires && fields?.approved?.enum?.includes(false)) resolve({ approved: false }, id);
    else if (answers && "deny" in answers) resolve(answers.deny, id);
    else cancel(id);
  }

  return (
    <fieldset className="approval">
      <legend>Approval</legend>
      <p>{message}</p>
      {previous && <p className="previous">Asked again. Before, it was: {previous.message}</p>}
      <button
        type="button"
        onClick={() => resolve(answers ? answers.approve : { approved: true }, id)}
      >
        Approve
      </button>
      <button type="button" onClick={deny}>
        Deny
      </button>
    </fieldset>
  );
}
