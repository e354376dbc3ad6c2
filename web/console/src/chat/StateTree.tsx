/**
 * The shared state as a tree that can be edited while the agent works.
 *
 * Invariant: an edit is a patch that first tests for the value that the user saw when they began,
 * so it never overwrites what the agent wrote in the meantime.
 */

import type { PatchOperation, Thread } from "@runwire/client";
import { Braces, X } from "lucide-react";
import { createContext, type KeyboardEvent, memo, use, useState } from "react";
import { Badge, Button, Empty, Failure, IconButton } from "../ui/controls";
import { focus, useAttempt } from "../ui/hooks";
import { type Fields, parseJson, pretty, show } from "../ui/values";

const Editable = createContext<Thread | undefined>(undefined);

interface NodeProps {
  name: string;
  path: string;
  value: unknown;
  inList?: boolean;
}

const below = (path: string, key: string) =>
  `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;

function useEdit(path: string) {
  const thread = use(Editable);
  const { attempt, pending, error } = useAttempt();
  const edit = (seen: unknown, make: () => Omit<PatchOperation, "path">) =>
    attempt(async () =>
      thread?.editState([
        { op: "test", path, value: seen },
        { ...make(), path },
      ]),
    );
  return { edit, pending, error, readOnly: !thread };
}

function parsed(text: string): unknown {
  const value = parseJson(text);
  if (value === undefined) throw new Error("That is not valid JSON.");
  return value;
}

function Editor({ path, value, onClose }: { path: string; value: unknown; onClose(): void }) {
  const [seen, see] = useState(value);
  const [isText] = useState(typeof value === "string");
  const [text, setText] = useState(isText ? show(value) : pretty(value));
  const { edit, pending, error } = useEdit(path);
  const stale = pretty(value) !== pretty(seen);
  const save = async (over: unknown) => {
    see(over);
    if (
      !pending &&
      (await edit(over, () => ({ op: "replace", value: isText ? text : parsed(text) })))
    )
      onClose();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const submits =
      event.key === "Enter" &&
      !event.shiftKey &&
      (typeof seen !== "object" || event.ctrlKey || event.metaKey);
    if (event.nativeEvent.isComposing || (!submits && event.key !== "Escape")) return;
    event.preventDefault();
    if (submits) void save(seen);
    else onClose();
  };
  return (
    <div className="value-editor stack">
      <textarea
        ref={focus}
        className={isText ? "input" : "input mono"}
        aria-label={`New value of ${path}`}
        value={text}
        readOnly={pending}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={onKeyDown}
      />
      <Failure error={error} />
      <div className="row">
        <span className="grow small muted" role="status">
          {pending ? "Applies at the next step" : stale && "This value has changed since."}
        </span>
        <Button onClick={onClose}>{pending ? "Close" : "Cancel"}</Button>
        <Button className="primary" disabled={pending} onClick={() => save(value)}>
          {stale && !pending ? "Overwrite" : "Save"}
        </Button>
      </div>
    </div>
  );
}

const Node = memo(({ name, path, value, inList }: NodeProps) => {
  const [editing, setEditing] = useState(false);
  const { edit, pending, error, readOnly } = useEdit(path);
  const children = typeof value === "object" && value ? Object.entries(value) : [];
  const label = `Edit ${path}`;
  const disabled = readOnly || pending;
  return (
    <li className={inList && children.length > 0 && !editing ? "entry" : undefined}>
      <div className="node">
        <span className="key clip">{name}</span>
        {typeof value === "boolean" && (
          <span className="grow">
            <input
              type="checkbox"
              aria-label={label}
              checked={value}
              disabled={disabled}
              onChange={() => edit(value, () => ({ op: "replace", value: !value }))}
            />
          </span>
        )}
        {typeof value !== "boolean" && children.length === 0 && (
          <button
            type="button"
            className="value grow plain"
            aria-label={label}
            disabled={disabled}
            onClick={() => setEditing(true)}
          >
            {show(value) || '""'}
          </button>
        )}
        {children.length > 0 && <span className="grow" />}
        {pending && <Badge tone="live">Next step</Badge>}
        {children.length > 0 && !disabled && (
          <IconButton icon={Braces} label={label} onClick={() => setEditing(true)} />
        )}
        {inList && !disabled && (
          <IconButton
            icon={X}
            label={`Remove ${path}`}
            onClick={() => edit(value, () => ({ op: "remove" }))}
          />
        )}
      </div>
      <Failure error={error} />
      {editing && <Editor path={path} value={value} onClose={() => setEditing(false)} />}
      {children.length > 0 && !editing && (
        <Nodes entries={children} path={path} inList={Array.isArray(value)} />
      )}
    </li>
  );
});

function Nodes({
  entries,
  path,
  inList,
}: {
  entries: [string, unknown][];
  path: string;
  inList?: boolean;
}) {
  const [limit, setLimit] = useState(50);
  return (
    <ul>
      {entries.slice(0, limit).map(([key, value]) => (
        <Node key={key} name={key} path={below(path, key)} value={value} inList={inList} />
      ))}
      {entries.length > limit && (
        <li>
          <button type="button" className="link small" onClick={() => setLimit(limit * 4)}>
            {entries.length - limit} more
          </button>
        </li>
      )}
    </ul>
  );
}

/** With no `thread` it is only to be read. */
export const StateTree = memo(({ state, thread }: { state: Fields; thread?: Thread }) => {
  const entries = Object.entries(state);
  if (entries.length === 0)
    return (
      <Empty icon={Braces} title="No shared state">
        What the graph keeps besides its messages shows here.
      </Empty>
    );
  return (
    <div className="scroller tree">
      <Editable value={thread}>
        <Nodes entries={entries} path="" />
      </Editable>
    </div>
  );
});
