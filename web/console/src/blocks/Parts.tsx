import { Paperclip } from "lucide-react";
import { fieldsOf, listOf, safeLink, stringOf } from "../ui/values";

/** One AG-UI content part that is not text. Only media that came with the message is loaded. */
export function Part({ part }: { part: unknown }) {
  const { type, source, metadata } = fieldsOf(part);
  const { type: form, value, mimeType } = fieldsOf(source);
  const name = stringOf(fieldsOf(metadata).filename) ?? stringOf(type) ?? "file";
  const inline =
    form === "data" ? `data:${stringOf(mimeType)};base64,${stringOf(value)}` : undefined;
  if (inline && type === "image") return <img className="media" src={inline} alt={name} />;
  if (inline && (type === "audio" || type === "video")) {
    const Player = type;
    return <Player className="media" src={inline} aria-label={name} controls />;
  }
  return (
    <a
      className="chip"
      href={inline ?? safeLink(value)}
      download={name}
      target="_blank"
      rel="noreferrer"
    >
      <Paperclip />
      <span className="clip">{name}</span>
    </a>
  );
}

export function Parts({ content }: { content: unknown }) {
  const parts = listOf(content).filter((part) => fieldsOf(part).type !== "text");
  if (parts.length === 0) return null;
  return (
    <div className="parts row wrap">
      {parts.map((part, index) => (
        <Part key={index} part={part} />
      ))}
    </div>
  );
}
