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
import { newId } from "../ids.js";
import { Backoff } from "../timing.js";
import { Branches } from "./branches.js";
import { drawable } from "./drawable.js";

/** What is used of the client that `useAui()` gives. */
export interface Aui {
  on(selector: { scope: "*"; event: (typeof STOPS)[number] }, listener: () => void): () => void;
  thread: {
    startRun(config: { parentId: null; runConfig: { custom: { visit: string } } }): void;
    export(): { messages: readonly { message: { id: string } }[] };
  };
}

interface PageRun {
  /** It resolves once the server has the run. A visit has none. */
  id: Promise<string | undefined>;
  isQueued: boolean;
  isLeft: boolean;
  leave(): void;
}

const STOPS = ["composer.cancel", "thread.cancelRun"] as const;

/**
 * The marks of the runs that only watch the thread. Each counts once, since the page repeats its
 * last `runConfig` with a decision. By the time that one starts, the page may have another agent.
 */
const visits = new Set<string>();

export class AssistantUiAgent extends RunwireAgent {
  private aui?: Aui;
  private branches = new Branches(this);
  private newest?: PageRun;
  private stopping?: Promise<unknown>;

  /** Show the thread, follow a run under way, and make Stop stop. Gives an effect's clean-up. */
  attach(aui: Aui): () => void {
    this.aui = aui;
    const detached = new AbortController();
    const onStop = () => {
      this.stopping = this.stop();
    };
    const listeners = STOPS.map((event) => aui.on({ scope: "*", event }, onStop));
    this.load(detached.signal);
    return () => {
      this.aui = undefined;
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
    let isVisit = visits.delete(parameters.forwardedProps?.runConfig?.visit);
    const abortController = new AbortController();
    let onTaken = (_id?: string) => {};
    const id = new Promise<string | undefined>((resolve) => {
      onTaken = resolve;
    });
    const run = { id, isQueued: false, isLeft: false, leave: () => abortController.abort() };
    this.newest = run;
    const revisit = () => run.isLeft || this.visit();
    const subscriber = drawable(page, {
      isVisit,
      onTaken: () => onTaken(isVisit ? undefined : parameters.runId),
      onQueued: () => {
        run.isQueued = true;
      },
      onMessages: (messages) => run.isLeft || this.branches.noteTold(messages),
      revisit,
    });
    const decides = Boolean(parameters.resume?.length);
    try {
      await this.stopping;
      // A decision or a click is about the thread as it stands, whatever history comes with it.
      if (!isVisit && !decides && !parameters.forwardedProps?.a2uiAction) {
        isVisit = await this.branches.follow(this.routes.http, this.held());
        // The page may leave before it is told of its own message, and then edit that.
        if (!isVisit) this.branches.noteTold(this.messages);
      }
      // The page knows which interrupts it shows. This agent may have left before they were decided.
      this.pendingInterrupts = [];
      if (!isVisit) return await super.runAgent({ ...parameters, abortController }, subscriber);
      this.abortController = abortController;
      return await this.connectAgent(undefined, subscriber);
    } catch (error) {
      if (decides) revisit(); // The page shows a refused decision as made.
      throw error;
    } finally {
      onTaken(isVisit ? undefined : parameters.runId);
    }
  }

  private async stop(): Promise<void> {
    const run = this.newest;
    const runId = await run?.id;
    // What a run waits for must stop too. It is refused only if there is nothing left to stop, or
    // the user may only watch.
    await this.commands
      .stop(run?.isQueued ? undefined : runId)
      .catch(() => this.newest === run && this.visit());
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
    // While the page switches threads it is empty and starts no run. It does not say when that ends.
    const backoff = new Backoff();
    while (exists && !signal.aborted && this.newest === before) {
      const maySwitch = this.held().size === 0;
      this.visit();
      if (!maySwitch) return;
      await backoff.wait(signal);
    }
  }

  /** The ids of the page's messages, on all of its branches. */
  private held(): Set<string> {
    return new Set(this.aui?.thread.export().messages.map(({ message }) => message.id));
  }

  private visit(): void {
    const visit = newId();
    visits.add(visit);
    this.aui?.thread.startRun({ parentId: null, runConfig: { custom: { visit } } });
  }
}
