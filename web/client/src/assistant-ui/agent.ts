/**
 * An agent for assistant-ui's `useAgUiRuntime`.
 *
 * That runtime aborts a run in the same way for Stop, for a switch of thread and for leaving the
 * page. It posts an edit as a stale tab would post a new message. So this agent asks the page.
 */

import type { AgentSubscriber, RunAgentParameters, RunAgentResult } from "@ag-ui/client";
import { RunwireAgent } from "../agent.js";
import { isFinal, NO_THREAD } from "../errors.js";
import { path } from "../http.js";
import { Branches } from "./branches.js";
import { drawable } from "./drawable.js";

/** What is used of the client that `useAui()` gives. */
export interface Aui {
  on(selector: { scope: "*"; event: (typeof STOPS)[number] }, listener: () => void): () => void;
  thread: {
    startRun(config: { parentId: null }): void;
    export(): { messages: readonly { message: { id: string } }[] };
  };
}

const STOPS = ["composer.cancel", "thread.cancelRun"] as const;

export class AssistantUiAgent extends RunwireAgent {
  private aui?: Aui;
  private branches = new Branches(this);
  /** The next run that the page starts only watches the thread. */
  private visitsNext = false;
  /** The page's newest run. `id` resolves once the server has it, and a visit has none. */
  private newest?: { id: Promise<string | undefined>; isLeft: boolean; leave(): void };

  /** Show the thread, follow a run under way, and make Stop stop. Gives an effect's clean-up. */
  attach(aui: Aui): () => void {
    this.aui = aui;
    const detached = new AbortController();
    const listeners = STOPS.map((event) => aui.on({ scope: "*", event }, () => this.stop()));
    this.load(detached.signal);
    return () => {
      detached.abort();
      for (const remove of listeners) remove();
    };
  }

  /** Leave the run, which goes on. */
  override abortRun(): void {
    const { newest } = this;
    if (!newest) return;
    newest.isLeft = true;
    newest.id.then(newest.leave);
  }

  override async runAgent(
    parameters: RunAgentParameters = {},
    page: AgentSubscriber = {},
  ): Promise<RunAgentResult> {
    let isVisit = this.visitsNext;
    this.visitsNext = false;
    const abortController = new AbortController();
    let onTaken = (_id?: string) => {};
    const id = new Promise<string | undefined>((resolve) => {
      onTaken = resolve;
    });
    const run = { id, isLeft: false, leave: () => abortController.abort() };
    this.newest = run;
    const subscriber = drawable(page, {
      onTaken: () => onTaken(isVisit ? undefined : parameters.runId),
      onMessages: (messages) => run.isLeft || this.branches.noteTold(messages),
      revisit: () => run.isLeft || this.visit(),
    });
    try {
      if (!isVisit) {
        const held = this.aui?.thread.export().messages.map(({ message }) => message.id) ?? [];
        isVisit = await this.branches.follow(this.routes.http, new Set(held));
      }
      // The page knows which interrupts it shows. This agent may have left before they were decided.
      this.pendingInterrupts = [];
      if (!isVisit) return await super.runAgent({ ...parameters, abortController }, subscriber);
      this.abortController = abortController;
      return await this.connectAgent(undefined, subscriber);
    } finally {
      onTaken(isVisit ? undefined : parameters.runId);
    }
  }

  private async stop(): Promise<void> {
    const runId = await this.newest?.id;
    // It is refused only if there is nothing left to stop, or the user may only watch.
    await this.commands.stop(runId).catch(() => this.visit());
  }

  /** A run on a thread that does not exist would leave an empty answer on the page. */
  private async load(signal: AbortSignal): Promise<void> {
    const before = this.newest;
    const route = path("threads", this.threadId, "runs");
    const exists = await this.routes.http
      .request({ path: route, query: { limit: 1 }, signal }, Infinity)
      .then(
        () => true,
        // The visit reports any other error to the page.
        (error) => !(isFinal(error) && error.code === NO_THREAD),
      );
    if (exists && !signal.aborted && this.newest === before) this.visit();
  }

  private visit(): void {
    if (!this.aui) return;
    this.visitsNext = true;
    this.aui.thread.startRun({ parentId: null });
  }
}
