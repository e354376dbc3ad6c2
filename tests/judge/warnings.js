// The client reports what it forgives on the console. Many tabs share one console, so each
// line goes to the list of the call that caused it.

import { AsyncLocalStorage } from "node:async_hooks";
import { format } from "node:util";

/** @type {AsyncLocalStorage<string[]>} */
const current = new AsyncLocalStorage();

/** Lines that no call caused. @type {string[]} */
export const strays = [];

for (const level of /** @type {const} */ (["log", "info", "warn", "error"])) {
  console[level] = (...parts) => {
    (current.getStore() ?? strays).push(format(...parts));
  };
}

/**
 * @template T
 * @param {string[]} lines
 * @param {() => T} call
 */
export function collectWarnings(lines, call) {
  return current.run(lines, call);
}
