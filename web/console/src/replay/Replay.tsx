import { useRunwire } from "@runwire/client/react";
import { MessageSquare, Pause, Play, StepBack, StepForward } from "lucide-react";
import { useCallback, useEffect, useMemo, useState } from "react";
import { Actions } from "../blocks/actions";
import { Transcript } from "../blocks/Transcript";
import { EventList, WINDOW } from "../chat/Events";
import { Stage, useDisplay } from "../chat/Stage";
import { StateTree } from "../chat/StateTree";
import { Page } from "../shell/Page";
import { linkTo } from "../shell/route";
import { nameOf, useThreadInfo } from "../shell/session";
import { Badge, Choice, Failure, IconButton } from "../ui/controls";
import { dateTime } from "../ui/format";
import { useFollowedEnd, useLoaded } from "../ui/hooks";
import { Recording } from "./recording";

const SPEEDS = { "1": "1×", "4": "4×", "16": "16×" };
const PAINT_MS = 50;

function Scrubber({
  recording,
  position,
  seek,
}: {
  recording: Recording;
  position: number;
  seek(position: number): void;
}) {
  const [wanted, setPlaying] = useState(false);
  const [speed, setSpeed] = useState<keyof typeof SPEEDS>("1");
  const { log } = recording;
  const playing = wanted && position < log.length;
  const current = log[position - 1];
  useEffect(() => {
    if (!playing) return;
    const [next, ms] = recording.advance(position, PAINT_MS * Number(speed));
    const timer = setTimeout(() => seek(next), ms / Number(speed));
    return () => clearTimeout(timer);
  }, [playing, recording, position, speed, seek]);
  const move = (to: number) => {
    setPlaying(false);
    seek(to);
  };
  const play = () => {
    if (position === log.length) seek(0);
    setPlaying(!playing);
  };
  return (
    <div className="scrubber composer">
      <input
        type="range"
        aria-label="Position"
        min={0}
        max={log.length}
        value={position}
        onChange={({ target }) => move(target.valueAsNumber)}
      />
      <div className="row">
        <IconButton
          className="primary"
          icon={playing ? Pause : Play}
          label={playing ? "Pause" : "Play"}
          onClick={play}
        />
        <IconButton
          icon={StepBack}
          label="Previous event"
          disabled={position === 0}
          onClick={() => move(position - 1)}
        />
        <IconButton
          icon={StepForward}
          label="Next event"
          disabled={position === log.length}
          onClick={() => move(position + 1)}
        />
        <span className="grow small muted clip">
          <b>
            {current?.cursor ?? 0} / {log.at(-1)?.cursor ?? 0}
          </b>{" "}
          <code>{current?.event.type}</code> {current && dateTime(current.at)}
        </span>
        <Choice label="Speed" options={SPEEDS} value={speed} onChange={setSpeed} />
      </div>
    </div>
  );
}

function Player({ threadId, recording }: { threadId: string; recording: Recording }) {
  const { log } = recording;
  const { info } = useThreadInfo(threadId, true);
  const [position, seek] = useState(log.length);
  const display = useDisplay();
  const { mode, focus, showEvent } = display;
  const { scroller } = useFollowedEnd();
  const view = useMemo(() => recording.viewAt(position), [recording, position]);
  const actions = useMemo(() => ({ threadId, showEvent }), [threadId, showEvent]);
  const focused = log.findIndex(({ cursor }) => cursor === focus);
  const end = focused < 0 ? position : Math.min(position, focused + WINDOW / 2);
  return (
    <Stage
      title={info ? nameOf(info) : "Replay"}
      badge={<Badge tone="live">Replay</Badge>}
      tools={
        <a
          className="icon-button"
          href={linkTo("threads", threadId)}
          aria-label="Back to the thread"
          title="Back to the thread"
        >
          <MessageSquare />
        </a>
      }
      display={display}
      scroller={scroller}
      dock={<Scrubber recording={recording} position={position} seek={seek} />}
      tabs={{
        state: <StateTree state={view.state} />,
        events: (
          <EventList key={focus} frames={log.slice(Math.max(end - WINDOW, 0), end)} focus={focus} />
        ),
      }}
    >
      <Actions value={actions}>
        <Transcript view={view} mode={mode} working={view.running} live />
      </Actions>
    </Stage>
  );
}

export function Replay({ threadId }: { threadId: string }) {
  const client = useRunwire();
  const { data, error } = useLoaded(
    useCallback(() => Recording.load(client, threadId), [client, threadId]),
  );
  if (data) return <Player threadId={threadId} recording={data} />;
  return (
    <Page title="Replay">
      <Failure error={error} />
    </Page>
  );
}
