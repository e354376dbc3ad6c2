import { emptyView, fold, type LogEntry, type Runwire, type ThreadView } from "@runwire/client";
import { readLog } from "../chat/Events";

const KEYFRAME_EVERY = 100;
/** A thread may rest for hours between runs. */
const LONGEST_GAP_MS = 1000;

/** A thread's log, with the view at any point of it. A position counts the events played. */
export class Recording {
  readonly #keyframes: ThreadView[] = [emptyView];

  constructor(readonly log: LogEntry[]) {}

  static async load(client: Runwire, threadId: string): Promise<Recording> {
    const log: LogEntry[] = [];
    let cursor: string | undefined;
    do {
      const page = await readLog(client, threadId, cursor, 1000);
      log.push(...page.log);
      cursor = page.nextCursor ?? undefined;
    } while (cursor);
    return new Recording(log);
  }

  viewAt(position: number): ThreadView {
    const wanted = Math.floor(position / KEYFRAME_EVERY);
    const from = (keyframe: number, end: number) =>
      this.log
        .slice(keyframe * KEYFRAME_EVERY, end)
        .reduce(fold, this.#keyframes[keyframe] ?? emptyView);
    for (let next = this.#keyframes.length; next <= wanted; next++) {
      this.#keyframes.push(from(next - 1, next * KEYFRAME_EVERY));
    }
    return from(wanted, position);
  }

  /** The position at least `ms` of the original time later, and how much later it is. */
  advance(position: number, ms: number): [position: number, ms: number] {
    const time = (index: number) => Date.parse(this.log[Math.max(index, 0)]?.at ?? "");
    let [next, passed] = [position, 0];
    for (; next < this.log.length && passed < ms; next++) {
      passed += Math.min(Math.max(time(next) - time(next - 1), 0), LONGEST_GAP_MS);
    }
    return [next, passed];
  }
}
