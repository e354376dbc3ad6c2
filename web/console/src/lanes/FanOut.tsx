import type { Lane, ThreadInfo, ThreadSnapshot, Usage } from "@runwire/client";
import { useRunwire, useThread } from "@runwire/client/react";
import { ChartGantt } from "lucide-react";
import { memo, use, useCallback, useState } from "react";
import type { Message } from "../blocks/pipeline";
import { Page } from "../shell/Page";
import { linkTo } from "../shell/route";
import { Directory, nameOf } from "../shell/session";
import { Badge, Button, Choice, Empty, type Tone } from "../ui/controls";
import { amount, duration, sentence } from "../ui/format";
import { useLoaded, useNow } from "../ui/hooks";
import { fieldsOf, textOf } from "../ui/values";
import { foldLog, latestRun } from "./history";

const PAGE = 20;
const FILTERS = { recent: "Recent", active: "Active" };
const TONES: Record<string, Tone> = {
  running: "live",
  succeeded: "good",
  suspended: "warn",
  interrupted: "warn",
  failed: "bad",
};
const WORDS: Record<string, string> = {
  succeeded: "done",
  suspended: "paused",
  interrupted: "paused",
  cancelled: "stopped",
};

const tokensOf = (usage: readonly Usage[] = []) =>
  usage.reduce(
    (sum, { totalTokens, inputTokens = 0, outputTokens = 0 }) =>
      sum + (totalTokens ?? inputTokens + outputTokens),
    0,
  );

const laneOf = (message: Message) => fieldsOf(message).subagentRunId;

function lastText(messages: readonly Message[], lane?: string): string {
  const said = messages.findLast(
    (one) =>
      one.role === "user" || (one.role === "assistant" && laneOf(one) === lane && one.content),
  );
  return said?.role === "assistant" ? textOf(said.content).replace(/[*`#]/g, "") : "";
}

/** Each lane after its parent, with how deep it is. */
function nested(lanes: Lane[], parent?: string, depth = 1): [Lane, number][] {
  const parentOf = ({ parentId }: Lane) => lanes.find(({ id }) => id === parentId)?.id;
  return lanes
    .filter((lane) => parentOf(lane) === parent)
    .flatMap((lane) => [[lane, depth], ...nested(lanes, lane.id, depth + 1)] as [Lane, number][]);
}

interface RowProps {
  name: string;
  depth: number;
  status: string;
  /** Milliseconds since the run began, of `span` in all. */
  from: number;
  to: number;
  span: number;
  tokens: number;
  text: string;
}

function Row({ name, depth, status, from, to, span, tokens, text }: RowProps) {
  const share = (ms: number) => `${(100 * Math.min(Math.max(ms, 0), span)) / span}%`;
  return (
    <tr data-tone={TONES[status] ?? "plain"} data-status={status}>
      <th scope="row">
        <span className="row" style={{ paddingLeft: 12 * depth }}>
          <span className="dot" />
          <span className="clip">{name}</span>
        </span>
      </th>
      <td className="state">{WORDS[status] ?? status}</td>
      <td className="track">
        <span style={{ marginLeft: share(from), width: share(to - from) }} />
      </td>
      <td className="number">{duration(Math.max(to - from, 0))}</td>
      <td className="number">{tokens > 0 && `${amount(tokens)} tok`}</td>
      <td className="words" title={text}>
        <span className={status === "running" ? "tail" : "clip"}>
          <span>{status === "running" ? text.slice(-200) : text}</span>
        </span>
      </td>
    </tr>
  );
}

function useRun(threadId: string, view: ThreadSnapshot) {
  const client = useRunwire();
  const [openedAt] = useState(view.cursor ?? 0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: the record changes as a run starts and ends.
  const loadRun = useCallback(
    () => latestRun(client, threadId),
    [client, threadId, view.runId, view.running],
  );
  const run = useLoaded(loadRun).data;
  const first = run?.firstCursor ?? Infinity;
  const past = useLoaded(
    useCallback(
      () => foldLog(client, threadId, first, openedAt),
      [client, threadId, first, openedAt],
    ),
  ).data;
  const lanes = new Map([...(past?.lanes ?? []), ...view.lanes].map((lane) => [lane.id, lane]));
  return { run, past, lanes: [...lanes.values()].filter(({ runId }) => runId === run?.id) };
}

function Timeline({ threadId, view }: { threadId: string; view: ThreadSnapshot }) {
  const { run, past, lanes } = useRun(threadId, view);
  const now = useNow(200, view.running);
  if (!run?.startedAt) return null;
  const start = Date.parse(run.startedAt);
  const span = Math.max((run.endedAt ? Date.parse(run.endedAt) : now) - start, 1);
  const tokens =
    tokensOf(run.usage) ||
    tokensOf(lanes.flatMap(({ usage, parentId }) => (!parentId && usage) || []));
  return (
    <table className="lanes" aria-label="The run and its lanes">
      <tbody>
        <Row
          name="Run"
          depth={0}
          status={run.status}
          from={0}
          to={span}
          span={span}
          tokens={tokens}
          text={run.error?.message ?? lastText(view.messages)}
        />
        {nested(lanes).map(
          ([
            { id, name, status, startedAt = start, endedAt = start + span, usage, error },
            depth,
          ]) => (
            <Row
              key={id}
              name={sentence(name)}
              depth={depth}
              status={status}
              from={startedAt - start}
              to={endedAt - start}
              span={span}
              tokens={tokensOf(usage)}
              text={error ?? (lastText(view.messages, id) || lastText(past?.messages ?? [], id))}
            />
          ),
        )}
      </tbody>
    </table>
  );
}

const ThreadCard = memo(({ id, name, agent }: Pick<ThreadInfo, "id" | "name" | "agent">) => {
  const view = useThread(id);
  return (
    <section className="card timeline" aria-label={nameOf({ id, name })}>
      <header className="row">
        <h2 className="clip">
          <a href={linkTo("threads", id)}>{nameOf({ id, name })}</a>
        </h2>
        <Badge>{agent}</Badge>
        <span className="grow" />
        {view.running && <Badge tone="live">Live</Badge>}
        {view.interrupts.length > 0 && <Badge tone="warn">Needs an answer</Badge>}
      </header>
      {view.exists && <Timeline threadId={id} view={view} />}
    </section>
  );
});

export function FanOut() {
  const { threads } = use(Directory);
  const [filter, setFilter] = useState<keyof typeof FILTERS>("recent");
  const [limit, setLimit] = useState(PAGE);
  const matching = threads?.filter(({ status }) => filter === "recent" || status !== "idle") ?? [];
  // By age, not by activity, so that cards hold still while they are read.
  const shown = matching
    .slice(0, limit)
    .sort((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt));
  return (
    <Page
      title="Fan-out"
      tools={<Choice label="Threads" options={FILTERS} value={filter} onChange={setFilter} />}
    >
      {shown.map(({ id, name, agent }) => (
        <ThreadCard key={id} id={id} name={name} agent={agent} />
      ))}
      {threads && shown.length === 0 && (
        <Empty icon={ChartGantt} title="No runs to show">
          Parallel branches and sub-agents show here as lanes on a timeline.
        </Empty>
      )}
      {matching.length > limit && <Button onClick={() => setLimit(limit + PAGE)}>Show more</Button>}
    </Page>
  );
}
