import { addressOf } from "@runwire/client";
import { Paperclip } from "lucide-react";
import { fieldsOf, listOf, safeLink, stringOf } from "../ui/values";
import { StoredFile, StoredImage, StoredPlayer } from "./Files";

/** One AG-UI content part that is not text. Only media that the thread holds is loaded. */
export function Part({ part }: { part: unknown }) {
  const { type, source, metadata } = fieldsOf(part);
  const { type: form, value, mimeType } = fieldsOf(source);
  const name = stringOf(fieldsOf(metadata).filename) ?? stringOf(type) ?? "file";
  const address = addressOf(part);
  if (address) {
    const file = { address, name };
    if (type === "audio" || type === "video")
      return <StoredPlayer key={address} {...file} type={type} />;
    return type === "image" ? <StoredImage key={address} {...file} /> : <StoredFile {...file} />;
  }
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
