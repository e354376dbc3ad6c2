/** Finding the addresses in messages, for a client that was made with `files: "address"`. */

/** The address of a part whose bytes are to be fetched with `file`. */
export function addressOf(part: unknown): string | undefined {
  const { type, provider, value } = Object(Object(part).source);
  return type === "file" && provider === "runwire" && typeof value === "string" ? value : undefined;
}

/** The address of a tool's whole result, if this content has only the start of it. */
export function addressOfText(content: unknown): string | undefined {
  const address = Array.isArray(content) ? addressOf(content.at(-1)) : undefined;
  // Only that of a text has a third field.
  return address?.split("-").length === 3 ? address : undefined;
}
