/**
 * Taking the thread to the branch that the page shows.
 *
 * A page that holds a message of the thread, and does not post it, has left it on purpose: for an
 * edit, a regeneration or the branch picker. A stale tab does not hold what it leaves out.
 */

import type { Message } from "@ag-ui/client";
import type { RunwireAgent } from "../agent.js";
import { type Http, path } from "../http.js";
import type { BranchContents, BranchPage } from "../wire.js";

type Outline = readonly Pick<Message, "id" | "role">[];

export class Branches {
  /** The current branch, as the server last told this page. */
  private current: Outline = [];
  private readonly everTold = new Set<string>();

  constructor(private readonly agent: RunwireAgent) {}

  noteTold(messages: Outline): void {
    this.current = messages;
    for (const { id } of messages) this.everTold.add(id);
  }

  /** Prepare the agent's messages for their POST. Gives `true` if a command has done its work. */
  async follow(http: Http, held: Set<string>): Promise<boolean> {
    const posted = this.agent.messages;
    const postedIds = new Set(posted.map(({ id }) => id));
    const isLeftOut = ({ id }: { id: string }) => held.has(id) && !postedIds.has(id);
    if (!this.current.some(isLeftOut)) return false;

    const lastTold = posted.findLast(({ id }) => this.everTold.has(id));
    if (lastTold && !has(this.current, lastTold.id)) await this.switchTo(http, lastTold.id);
    const replaced = this.current.find((message) => message.role === "user" && isLeftOut(message));
    const last = posted.at(-1);
    if (last && has(this.current, last.id)) return this.regenerate(replaced !== undefined);
    if (!replaced || last?.role !== "user") return false;

    const metadata = { ...last.metadata, runwire: { replaces: replaced.id } };
    this.agent.messages = [...posted.slice(0, -1), { ...last, metadata }];
    return false;
  }

  /** The page cuts its history at the answer, which may follow tools' results. */
  private async regenerate(hasLaterTurn: boolean): Promise<boolean> {
    const posted = this.agent.messages;
    const asked = posted.findLast(({ role }) => role === "user");
    if (!asked) return false;
    if (hasLaterTurn) await this.agent.commands.rewind(asked.id);
    else this.agent.messages = posted.slice(0, posted.indexOf(asked) + 1);
    return hasLaterTurn;
  }

  /** Go to the newest branch that has this message, if any has. */
  private async switchTo(http: Http, messageId: string): Promise<void> {
    const route = path("threads", this.agent.threadId, "branches");
    const { branches } = await http.request<BranchPage>({ path: route, query: { limit: 1000 } });
    for (const { id } of branches.reverse()) {
      const call = { path: `${route}/${id}`, query: { files: "address" } };
      const messages = (await http.request<BranchContents>(call)).messages as Outline;
      if (!has(messages, messageId)) continue;
      await this.agent.commands.switchBranch(id);
      this.noteTold(messages);
      return;
    }
  }
}

function has(messages: Outline, messageId: string): boolean {
  return messages.some(({ id }) => id === messageId);
}
