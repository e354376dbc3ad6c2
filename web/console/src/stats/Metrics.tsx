import { type Period, RunwireError, type Stats } from "@runwire/client";
import { useRunwire } from "@runwire/client/react";
import { Lock } from "lucide-react";
import { useCallback, useState } from "react";
import { Page } from "../shell/Page";
import { Choice, Empty, Failure } from "../ui/controls";
import { amount, counted, duration } from "../ui/format";
import { useLoaded } from "../ui/hooks";
import { Plot } from "../ui/Plot";

interface Measure {
  title: string;
  about: string;
  /** The first is the headline. */
  lines: Record<string, (period: Period) => number | null>;
  count(period: Period): number;
  format(value: number): string;
}

const WINDOWS = { "15": "15 min", "60": "1 h", "180": "3 h" };
const POLL_MS = 5000;

const clock = new Intl.DateTimeFormat(undefined, {
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const seconds = (value: number) => duration(value * 1000);

const timing = (
  key: "firstByte" | "firstEvent" | "eventGap",
  title: string,
  about: string,
): Measure => ({
  title,
  about,
  lines: { p95: (period) => period[key].p95, p50: (period) => period[key].p50 },
  count: (period) => period[key].count,
  format: seconds,
});

const MEASURES: Measure[] = [
  timing("firstByte", "Time to first byte", "From a request to the start of its stream"),
  timing("firstEvent", "Time to first meaningful event", "From a message to something to show"),
  timing("eventGap", "Gap between events", "How long a running stream goes quiet"),
  {
    title: "Resume success rate",
    about: "Reconnections that went on from their cursor",
    lines: { resumed: ({ resumes }) => resumes.successRate },
    count: ({ resumes }) => resumes.count,
    format: (value) => `${Number((100 * value).toFixed(1))}%`,
  },
];

function MeasureCard({
  measure: { title, about, lines, count, format },
  stats: { total, minutes },
}: {
  measure: Measure;
  stats: Stats;
}) {
  const [name, read] = Object.entries(lines)[0] ?? [];
  const headline = read?.(total);
  const series = Object.entries(lines).map(([name, read]) => ({
    name,
    values: minutes.map((minute) => read(minute) ?? undefined),
  }));
  return (
    <section className="card stack" aria-label={title}>
      <header className="row">
        <div className="grow">
          <h2>{title}</h2>
          <p className="small muted">{about}</p>
        </div>
        <div className="headline figure">
          <b>{headline == null ? "–" : format(headline)}</b>
          <p className="small muted">
            {Object.keys(lines).length > 1 && `${name} · `}
            {counted(count(total), "sample")}
          </p>
        </div>
      </header>
      <Plot
        title={title}
        type="line"
        labels={minutes.map(({ start }) => clock.format(new Date(start)))}
        series={series}
        format={format}
      />
    </section>
  );
}

function Totals({ stats: { now, total } }: { stats: Stats }) {
  const totals = {
    "Running now": amount(now.runningRuns),
    "Queued now": amount(now.queuedRuns),
    "Open approvals": amount(now.openApprovals),
    "Approval wait, p50": total.approvalWait.p50 === null ? "–" : seconds(total.approvalWait.p50),
    Runs: amount(total.runs),
    "Failed runs": amount(total.failedRuns),
    Takeovers: amount(total.takeovers),
    "Tokens in / out": `${amount(total.inputTokens)} / ${amount(total.outputTokens)}`,
  };
  return (
    <dl className="card totals">
      {Object.entries(totals).map(([name, value]) => (
        <div key={name}>
          <dt className="small muted">{name}</dt>
          <dd className="figure">{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Metrics() {
  const client = useRunwire();
  const [minutes, setMinutes] = useState<keyof typeof WINDOWS>("15");
  const { data, error } = useLoaded(
    useCallback(() => client.get<Stats>("/stats", { minutes }), [client, minutes]),
    POLL_MS,
  );
  if (error instanceof RunwireError && error.status === 403)
    return (
      <Page title="Metrics">
        <Empty icon={Lock} title="You cannot see the metrics">
          {error.message}
        </Empty>
      </Page>
    );
  return (
    <Page
      title="Metrics"
      tools={<Choice label="Window" options={WINDOWS} value={minutes} onChange={setMinutes} />}
    >
      <Failure error={error} />
      {data && <Totals stats={data} />}
      {data && (
        <div className="measures">
          {MEASURES.map((measure) => (
            <MeasureCard key={measure.title} measure={measure} stats={data} />
          ))}
        </div>
      )}
    </Page>
  );
}
