/** What every page draws. It knows nothing of any SDK. */

import type { FormEvent, ReactNode } from "react";

export interface Line {
  id: string;
  role: "user" | "assistant";
  text: string;
}

interface Props {
  lines: Line[];
  isRunning: boolean;
  /** What waits for approval, if anything does. */
  question?: string;
  error?: string;
  onSend(text: string): unknown;
  onStop(): unknown;
  onDecide(isApproved: boolean): unknown;
  onEdit(line: Line, text: string): unknown;
  onRegenerate(line: Line): unknown;
  children?: ReactNode;
}

export function Chat({ lines, isRunning, question, error, children, ...on }: Props) {
  const shown = lines.filter((line) => line.text);

  function send(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    on.onSend(String(new FormData(event.currentTarget).get("text")));
    event.currentTarget.reset();
  }

  function edit(line: Line) {
    const text = prompt("Edit the message", line.text);
    if (text) on.onEdit(line, text);
  }

  return (
    <main aria-busy={isRunning}>
      <ol>
        {shown.map((line) => (
          <li key={line.id} className={line.role}>
            <p>{line.text}</p>
            {!isRunning && line.role === "user" && <Button name="Edit" act={() => edit(line)} />}
            {!isRunning && line.role === "assistant" && (
              <Button name="Regenerate" act={() => on.onRegenerate(line)} />
            )}
          </li>
        ))}
      </ol>
      {question && !isRunning && (
        <fieldset aria-label="Approval">
          <p>{question}</p>
          <Button name="Approve" act={() => on.onDecide(true)} />
          <Button name="Deny" act={() => on.onDecide(false)} />
        </fieldset>
      )}
      {error && <p role="alert">{error}</p>}
      {children}
      <form onSubmit={send}>
        <input name="text" aria-label="Message" autoComplete="off" required />
        <button type="submit" disabled={isRunning}>
          Send
        </button>
        {isRunning && <Button name="Stop" act={on.onStop} />}
      </form>
    </main>
  );
}

export function Button({ name, act }: { name: string; act(): unknown }) {
  return (
    <button type="button" onClick={() => act()}>
      {name}
    </button>
  );
}
