import type { Approval } from "@runwire/client";
import { useApprovals } from "@runwire/client/react";
import { Inbox, ScrollText } from "lucide-react";
import { use, useState } from "react";
import { Page } from "../shell/Page";
import { linkTo } from "../shell/route";
import { Directory, nameOf, Session } from "../shell/session";
import { Badge, Button, Choice, Empty, Failure, Pairs, type Tone } from "../ui/controls";
import { ago, dateTime, sentence } from "../ui/format";
import { useNow } from "../ui/hooks";
import { fieldsOf, pretty, show } from "../ui/values";
import { ApprovalCard } from "./ApprovalCard";

const LISTS = { open: "Inbox", decided: "Audit trail" };

function verdictOf({ status, payload }: { status: string; payload?: unknown }): [string, Tone] {
  if (status !== "resolved") return [sentence(status), "plain"];
  const approved = fieldsOf(payload).approved ?? payload;
  if (typeof approved !== "boolean") return ["Answered", "live"];
  return approved ? ["Approved", "good"] : ["Denied", "bad"];
}

function Origin({ approval: { threadId, agent, createdAt } }: { approval: Approval }) {
  const thread = use(Directory).threads?.find(({ id }) => id === threadId);
  const now = useNow(30_000);
  return (
    <p className="origin row small muted">
      <a className="link clip" href={linkTo("threads", threadId)}>
        {thread ? nameOf(thread) : threadId}
      </a>
      <span className="figure">{agent}</span>
      <time className="figure" dateTime={createdAt} title={dateTime(createdAt)}>
        asked {ago(createdAt, now)}
      </time>
    </p>
  );
}

function Decisions({ approval: { decisions } }: { approval: Approval }) {
  return decisions.map((decision) => {
    const [verdict] = verdictOf(decision);
    return (
      <p className="decision row wrap" key={`${decision.at} ${decision.actor}`}>
        <span className="grow plain">
          {verdict}
          {decision.actor && (
            <>
              {" "}
              by <b>{decision.actor}</b>
            </>
          )}
          {verdict === "Answered"
            ? `: ${show(decision.payload)}`
            : decision.reason && `: ${decision.reason}`}
        </span>
        <time className="small muted figure" dateTime={decision.at}>
          {dateTime(decision.at)}
        </time>
      </p>
    );
  });
}

/** The arguments that were shown, with what took their place where that differs. */
function argumentsOf({ args, usedArgs }: Approval) {
  const names = Object.keys({ ...args, ...usedArgs });
  const change = (name: string) =>
    usedArgs && pretty(usedArgs[name]) !== pretty(args?.[name])
      ? ` → ${show(usedArgs[name]) || "nothing"}`
      : "";
  return Object.fromEntries(names.map((name) => [name, show(args?.[name]) + change(name)]));
}

function Decided({ approval }: { approval: Approval }) {
  const { tool, interrupt, decision, status } = approval;
  const [verdict, tone] = verdictOf(decision ?? { status });
  return (
    <article className="card record stack">
      <header className="row">
        <h3 className="grow clip">{tool ? sentence(tool) : (interrupt.message ?? "A question")}</h3>
        <Badge tone={tone}>{verdict}</Badge>
      </header>
      <Origin approval={approval} />
      <Pairs fields={argumentsOf(approval)} />
      <Decisions approval={approval} />
    </article>
  );
}

export function Approvals() {
  const [status, setStatus] = useState<keyof typeof LISTS>("open");
  const { approvals, loaded, hasMore, loadMore, error } = useApprovals({ status });
  const { actor, setActor } = use(Session);
  return (
    <Page
      title="Approvals"
      tools={<Choice label="List" options={LISTS} value={status} onChange={setStatus} />}
    >
      <div className="approvals stack">
        <Failure error={error?.message} />
        {status === "open" && setActor && approvals.length > 0 && (
          <label className="actor row small muted">
            Deciding as
            <input
              className="input"
              placeholder="Your name"
              value={actor}
              onChange={({ target }) => setActor(target.value)}
            />
          </label>
        )}
        {approvals.map((approval) => {
          const key = `${approval.threadId}/${approval.id}`;
          if (status === "decided") return <Decided key={key} approval={approval} />;
          return (
            <ApprovalCard key={key} interrupt={approval.interrupt} threadId={approval.threadId}>
              <Origin approval={approval} />
              <Decisions approval={approval} />
            </ApprovalCard>
          );
        })}
        {loaded &&
          approvals.length === 0 &&
          (status === "open" ? (
            <Empty icon={Inbox} title="Nothing to decide">
              When an agent pauses for a person, its question shows here.
            </Empty>
          ) : (
            <Empty icon={ScrollText} title="No decisions yet">
              Each is kept here, with who made it and for which arguments.
            </Empty>
          ))}
        {hasMore && <Button onClick={loadMore}>Show more</Button>}
      </div>
    </Page>
  );
}
