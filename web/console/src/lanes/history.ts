import { emptyView, fold, type Run, type Runwire, type ThreadView } from "@runwire/client";
import { readLog } from "../chat/Events";

const MOST_PAGES = 10;

/** The newest run in which the graph worked, rather than one that only logged a change. */
export async function latestRun(client: Runwire, threadId: string): Promise<Run | undefined> {
  const { items } = await client.runs(threadId, { limit: 20 });
  return items.find(
    ({ kind, startedAt }) => startedAt && !["notice", "edit", "switch"].includes(kind),
  );
}

/** A feed opens with the lanes that are running. Those that had ended are only in the log. */
export async function foldLog(
  client: Runwire,
  threadId: string,
  first: number,
  last: number,
): Promise<ThreadView> {
  let view = emptyView;
  for (let page = 0, after = first - 1; page < MOST_PAGES && after < last; page++) {
    const { log } = await readLog(client, threadId, after, Math.min(last - after, 1000));
    view = log.reduce(fold, view);
    after = view.cursor ?? last;
  }
  return view;
}
