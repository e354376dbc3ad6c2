// Reads `{id, tab, op, args}` lines and writes `{id, result}` or `{id, failure}` lines.
// `op` is `create`, `close` or a method of Tab. Replies may come out of order.

import { createInterface } from "node:readline";
import { Tab } from "./tab.js";

/**
 * @typedef {object} Request
 * @property {number} id
 * @property {number} tab
 * @property {"create" | "close" | keyof Tab} op
 * @property {any} args
 */

/** @type {Map<number, Tab>} */
const tabs = new Map();

/** @param {Request} request */
function perform({ tab: key, op, args }) {
  if (op === "create") return void tabs.set(key, new Tab(args.threadId));
  const tab = tabs.get(key);
  if (!tab) throw new Error(`There is no tab ${key}.`);
  if (op !== "close") return tab[op](args);
  tabs.delete(key);
  return tab.abort();
}

/** @param {Request} request */
async function answer(request) {
  try {
    return { id: request.id, result: (await perform(request)) ?? null };
  } catch (error) {
    return { id: request.id, failure: String(error) };
  }
}

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    process.stdout.write(`${JSON.stringify(await answer(JSON.parse(line)))}\n`);
  })
  .on("close", () => process.exit(0));
