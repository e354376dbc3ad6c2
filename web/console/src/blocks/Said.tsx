import type { Content, Thread } from "@runwire/client";
import { Pencil, RefreshCw } from "lucide-react";
import { type KeyboardEvent, memo, use, useState } from "react";
import { Button, Failure, IconButton } from "../ui/controls";
import { focus, useAttempt } from "../ui/hooks";
import { marksOf, textOf } from "../ui/values";
import { Actions } from "./actions";
import { Parts } from "./Parts";
import type { Message } from "./pipeline";

function withText(content: Content, text: string): Content {
  if (typeof content === "string") return text;
  return [{ type: "text", text }, ...content.filter(({ type }) => type !== "text")];
}

function Editor({
  content,
  onSave,
  onClose,
}: {
  content: Content;
  onSave(content: Content): void;
  onClose(): void;
}) {
  const [text, setText] = useState(textOf(content));
  const save = () => text.trim() && onSave(withText(content, text));
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.nativeEvent.isComposing || event.shiftKey) return;
    const act = { Enter: save, Escape: onClose }[event.key];
    if (act) event.preventDefault();
    act?.();
  };
  return (
    <div className="editor stack">
      <textarea
        ref={focus}
        className="input"
        aria-label="Edited message"
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={onKeyDown}
      />
      <div className="row">
        <span className="grow small muted">This starts a new branch. The old one is kept.</span>
        <Button onClick={onClose}>Cancel</Button>
        <Button className="primary" onClick={save}>
          Save and send
        </Button>
      </div>
    </div>
  );
}

/** A user's message, from which the thread can be rewound, unless the graph wrote it. */
export const Said = memo(({ message }: { message: Message }) => {
  const actions = use(Actions);
  const thread = marksOf(message).fromGraph ? undefined : actions.thread;
  const [editing, setEditing] = useState(false);
  const { attempt, pending, error } = useAttempt();
  const content = message.content as Content;
  const rewind = async (thread: Thread, edited?: Content) => {
    if (!pending && (await attempt(() => thread.rewind(message.id, edited)))) setEditing(false);
  };
  return (
    <>
      {thread && editing ? (
        <Editor
          content={content}
          onSave={(edited) => rewind(thread, edited)}
          onClose={() => setEditing(false)}
        />
      ) : (
        <div className="said">
          {thread && <IconButton icon={Pencil} label="Edit" onClick={() => setEditing(true)} />}
          {thread && (
            <IconButton
              icon={RefreshCw}
              label="Regenerate"
              title="Regenerate: take this turn again, with its tools"
              onClick={() => rewind(thread)}
            />
          )}
          <div className="bubble">
            <Parts content={content} />
            {textOf(content) && <p className="plain">{textOf(content)}</p>}
          </div>
        </div>
      )}
      <Failure error={error} />
    </>
  );
});
