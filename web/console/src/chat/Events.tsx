import type { Frame, LogPage, Runwire, ThreadSnapshot } from "@runwire/client";
import { useRunwire } from "@runwire/client/react";
import { memo, type ReactNode, useCallback, useState } from "react";
import { Button, Failure } from "../ui/controls";
import { useFollowedEnd, useLoaded } from "../ui/hooks";
import { fieldsOf, pretty, show } from "../ui/values";

/** How many events are listed at once. */
export const WINDOW = 200;

export function readLog(
  client: Runwire,
  threadId: string,
  cursor: number | string | undefined,
  limit: number,
) {
  return client.get<LogPage>(`/threads/${encodeURIComponent(threadId)}/log`, { cursor, limit });
}

const reveal = (row: HTMLElement | null) => row?.scrollIntoView({ block: "start" });

const Row = memo(({ frame: { cursor, event }, focused }: { frame: Frame; focused: boolean }) => {
  const [open, setOpen] = useState(focused);
  const { delta, toolCallName, stepName, name, content, message, outcome } = fieldsOf(event);
  const gist = show(
    delta ?? toolCallName ?? stepName ?? name ?? content ?? message ?? fieldsOf(outcome).type,
  );
  return (
    <details
      className="event"
      open={open}
      aria-current={focused}
      ref={focused ? reveal : undefined}
      onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
    >
      <summary>
        <span className="cursor figure">{cursor}</span>
        <span className="figure">{event.type}</span>
        <span className="muted clip">{gist.slice(0, 80)}</span>
      </summary>
      {open && <pre className="code">{pretty(event)}</pre>}
    </details>
  );
});

interface ListProps {
  frames: readonly Frame[];
  focus?: number;
  before?: ReactNode;
  after?: ReactNode;
}

export function EventList({ frames, focus, before, after }: ListProps) {
  const { scroller } = useFollowedEnd(focus === undefined);
  return (
    <div className="scroller" ref={scroller}>
      <div className="events">
        {before}
        {frames.map((frame) => (
          <Row key={frame.cursor} frame={frame} focused={frame.cursor === focus} />
        ))}
        {after}
      </div>
    </div>
  );
}

/** A stretch of the thread's log around `focus`, or else its end, which goes on live. */
export function LiveEvents({
  threadId,
  view,
  focus,
}: {
  threadId: string;
  view: ThreadSnapshot;
  focus?: number;
}) {
  const client = useRunwire();
  const [after, setAfter] = useState(() => Math.max((focus ?? view.cursor ?? 0) - WINDOW / 2, 0));
  const { data, error } = useLoaded(
    useCallback(
      () => readLog(client, threadId, after || undefined, WINDOW),
      [client, threadId, after],
    ),
  );
  if (!data) return <Failure error={error} />;
  const end = data.log.at(-1)?.cursor ?? after;
  const live = data.nextCursor ? [] : view.events.filter(({ cursor }) => (cursor ?? 0) > end);
  const frames = [...data.log, ...live].slice(-2 * WINDOW);
  const first = frames[0]?.cursor ?? 1;
  return (
    <EventList
      frames={frames}
      focus={focus}
      before={
        <>
          <Failure error={error} />
          {first > 1 && (
            <Button onClick={() => setAfter(Math.max(first - 1 - WINDOW, 0))}>
              Earlier events
            </Button>
          )}
        </>
      }
      after={data.nextCursor && <Button onClick={() => setAfter(end)}>Later events</Button>}
    />
  );
}
