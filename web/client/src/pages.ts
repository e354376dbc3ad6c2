/** A thread's view, and how much of its transcript is loaded and shown. */

import { emptyView, fold, type ThreadView } from "./fold.js";
import { type Messages, reuse } from "./transcript.js";
import type { Frame, Page } from "./types.js";
import { keep } from "./value.js";

export class PagedView {
  view: ThreadView = emptyView;
  /** The cursor of the page before the view's messages, if there is one. */
  earlier: string | null = null;
  /** A logged snapshot brings the whole transcript. This many of its oldest stay out of sight. */
  #hidden = 0;
  /** What was last shown before a snapshot, for as long as snapshots follow one another. */
  #before?: Messages;

  constructor(private readonly pageSize: number) {}

  get hasEarlier(): boolean {
    return this.#hidden > 0 || this.earlier !== null;
  }

  get shown(): Messages {
    return this.#hidden ? this.view.messages.slice(this.#hidden) : this.view.messages;
  }

  restate(frames: Frame[]): void {
    const old = this.view;
    const fresh = frames.reduce(fold, emptyView);
    const messages = reuse(old.messages, fresh.messages);
    this.view = {
      ...fresh,
      messages,
      state: keep(old.state, fresh.state),
      conflicts: old.conflicts,
    };
    this.earlier = null;
    this.#hidden = 0;
    for (const { event } of frames) {
      if (event.type === "CUSTOM" && event.name === "runwire.earlier") {
        this.earlier = event.value.nextCursor;
      }
    }
  }

  apply(frame: Frame): void {
    const isSnapshot = frame.event.type === "MESSAGES_SNAPSHOT";
    this.#before = isSnapshot ? (this.#before ?? this.shown) : undefined;
    this.view = fold(this.view, frame);
    if (!this.#before) return;
    const messages = reuse(this.#before, this.view.messages);
    const first = messages.findIndex(({ id }) => id === this.#before?.[0]?.id);
    const newestPage = Math.max(messages.length - this.pageSize, 0);
    this.view = { ...this.view, messages };
    this.earlier = null;
    this.#hidden = first < 0 ? newestPage : Math.min(first, newestPage);
  }

  async showEarlier(load: (cursor: string) => Promise<Page<Messages[number]>>): Promise<void> {
    const cursor = this.earlier;
    this.#hidden = Math.max(this.#hidden - this.pageSize, 0);
    if (cursor === null) return;
    const { items, nextCursor } = await load(cursor);
    if (this.earlier !== cursor) return;
    const held = new Set(this.view.messages.map(({ id }) => id));
    const messages = [...items.filter(({ id }) => !held.has(id)), ...this.view.messages];
    this.view = { ...this.view, messages };
    this.earlier = nextCursor;
  }
}
