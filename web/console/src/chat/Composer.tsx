import type { Content } from "@runwire/client";
import { ArrowUp, ListEnd, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, memo, useRef, useState } from "react";
import { Failure, IconButton } from "../ui/controls";
import { useAttempt } from "../ui/hooks";

type Part = Exclude<Content, string>[number];
interface Attachment {
  name: string;
  part: Part;
}

function read(file: File): Promise<Attachment> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.onload = () => {
      const url = String(reader.result);
      const type =
        (["image", "audio", "video"] as const).find((kind) => file.type.startsWith(`${kind}/`)) ??
        "document";
      const mimeType = file.type || "application/octet-stream";
      const source = { type: "data" as const, value: url.slice(url.indexOf(",") + 1), mimeType };
      resolve({ name: file.name, part: { type, source, metadata: { filename: file.name } } });
    };
    reader.readAsDataURL(file);
  });
}

// On a phone, focus would cover the thread with the keyboard.
const focusUnlessTouch = (field: HTMLElement | null) => {
  if (matchMedia("(pointer: fine)").matches) field?.focus();
};

interface Props {
  /** False until it is known which agent a message goes to. */
  ready: boolean;
  activity: "idle" | "running" | "paused";
  /** Tells whether the server took the message. `later` leaves it for after the running turn. */
  onSend(content: Content, later: boolean): Promise<boolean>;
  onStop(): void;
}

const PLACEHOLDERS = {
  idle: "Send a message",
  running: "Steer the agent",
  paused: "Send a message for after the decision",
};

const ANNOUNCEMENTS = {
  idle: "Ready",
  running: "The agent is working",
  paused: "The agent needs an answer",
};

export const Composer = memo(({ ready, activity, onSend, onStop }: Props) => {
  const [text, setText] = useState("");
  const [files, setFiles] = useState<Attachment[]>([]);
  const picker = useRef<HTMLInputElement>(null);
  const { attempt, error } = useAttempt();
  const blocked = !ready || (!text.trim() && files.length === 0);

  const attach = (chosen: FileList | null) =>
    attempt(async () => {
      const added = await Promise.all(Array.from(chosen ?? [], read));
      setFiles((held) => [...held, ...added]);
    });
  const send = async (later: boolean) => {
    if (blocked) return;
    const words: Part[] = text.trim() ? [{ type: "text", text }] : [];
    const content = files.length ? [...words, ...files.map(({ part }) => part)] : text;
    setText("");
    setFiles([]);
    if (await onSend(content, later)) return;
    setText((typed) => [text, typed].filter(Boolean).join("\n"));
    setFiles((held) => [...files, ...held]);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    void send(event.altKey);
  };

  return (
    <>
      <Failure error={error} />
      <span className="unseen" role="status">
        {ANNOUNCEMENTS[activity]}
      </span>
      <div className="composer">
        {files.length > 0 && (
          <div className="row wrap">
            {files.map((file, index) => (
              <button
                type="button"
                className="chip"
                key={index}
                aria-label={`Remove ${file.name}`}
                onClick={() => setFiles(files.filter((other) => other !== file))}
              >
                <span className="clip">{file.name}</span>
                <X />
              </button>
            ))}
          </div>
        )}
        <textarea
          ref={focusUnlessTouch}
          rows={1}
          aria-label="Message"
          placeholder={PLACEHOLDERS[activity]}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={onKeyDown}
          onPaste={({ clipboardData }) => clipboardData.files.length && attach(clipboardData.files)}
          onDrop={(event) => {
            if (event.dataTransfer.files.length === 0) return;
            event.preventDefault();
            void attach(event.dataTransfer.files);
          }}
        />
        <div className="row">
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              void attach(target.files);
              target.value = "";
            }}
          />
          <IconButton
            icon={Paperclip}
            label="Attach files"
            onClick={() => picker.current?.click()}
          />
          <span className="grow small muted clip">
            {activity === "running" && (
              <span className="keys">
                <kbd>Enter</kbd> steers <kbd>Alt Enter</kbd> queues <kbd>Esc</kbd> stops
              </span>
            )}
          </span>
          {activity !== "idle" && (
            <IconButton
              icon={ListEnd}
              label="Queue as a follow-up"
              disabled={blocked}
              onClick={() => send(true)}
            />
          )}
          {activity !== "idle" && (
            <IconButton className="stop" icon={Square} label="Stop" onClick={onStop} />
          )}
          <IconButton
            className="primary"
            icon={ArrowUp}
            label="Send"
            disabled={blocked}
            onClick={() => send(false)}
          />
        </div>
      </div>
    </>
  );
});
