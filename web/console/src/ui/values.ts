/** Reading and wording values that came from a model or a tool, and so may be of any shape. */

export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const stringOf = (value: unknown) => (typeof value === "string" ? value : undefined);
export const numberOf = (value: unknown) => (typeof value === "number" ? value : undefined);

/** What Runwire adds to a message, a tool call or an interrupt. */
export const marksOf = (holder: object | undefined): Fields =>
  fieldsOf(fieldsOf(fieldsOf(holder).metadata).runwire);

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const pretty = (value: unknown) => JSON.stringify(value, null, 2) ?? "";
export const show = (value: unknown) => stringOf(value) ?? JSON.stringify(value) ?? "";

/** The text of a message's content, which is a string or a list of parts. */
export const textOf = (content: unknown): string =>
  stringOf(content) ??
  listOf(content)
    .flatMap((part) => stringOf(fieldsOf(part).text) ?? [])
    .join("\n");

/** The address, if following it can only open a page or a mail. */
export function safeLink(url: unknown): string | undefined {
  return typeof url === "string" && /^(https?:\/\/|mailto:)/i.test(url) ? url : undefined;
}
