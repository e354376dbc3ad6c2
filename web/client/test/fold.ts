/** The client's fold, in the form in which tests/protocol/test_view_cases.py compares folds. */

import type { AGUIEvent } from "@ag-ui/client";
import { emptyView, fold, type ThreadView } from "../src/fold.js";

/** Give a summary of the view after each of the events. */
export function summaries(events: AGUIEvent[]): object[] {
  let view = emptyView;
  return events.map((event) => {
    view = fold(view, { cursor: null, event });
    return summary(view);
  });
}

function summary(view: ThreadView): object {
  const { messages, state, interrupts, waiting, running, error, progress } = view;
  return {
    ...{ messages, state, interrupts, waiting, running, error, progress },
    streaming: view.streaming.toSorted(),
    steps: view.steps.map(({ name, laneId }) => [name, laneId ?? null]),
    lanes: view.lanes.filter(({ status }) => status === "running").map(({ id }) => id),
  };
}
