/** An approval's record: what was asked, who said what, and what came of it. */

import type { Approval, ApprovalOutcome, Decision } from "@runwire/client";
import { use } from "react";
import { linkTo } from "../shell/route";
import { Directory, nameOf } from "../shell/session";
import { Badge, Pairs, type Tone } from "../ui/controls";
import { ago, dateTime, sentence } from "../ui/format";
import { useNow } from "../ui/hooks";
import { type Fields, pretty, show } from "../ui/values";
import { Asked } from "./Asked";
import { differences, titleOf } from "./question";

const OUTCOMES: Record<ApprovalOutcome, string> = {
  delivered: "The graph got the answer.",
  call_skipped: "The graph got no answer. The call was skipped.",
  turn_ended: "The graph got no answer. The turn ended.",
  question_changed: "The graph got no answer, because its question had changed.",
  refused: "The graph got no answer, because it could not take this one.",
  not_asked: "The graph got no answer, because it did not ask again.",
  unknown: "The graph may have got the answer. Its worker was lost just then.",
  edited: "The graph got no answer. The edited call was put to the other approvers.",
};

function verdictOf({ status, verdict }: Pick<Decision, "status" | "verdict">): [string, Tone] {
  if (status !== "resolved") return [sentence(status), "plain"];
  if (!verdict) return ["Answered", "live"];
  return verdict === "approved" ? ["Approved", "good"] : ["Denied", "bad"];
}

export function Origin({ approval }: { approval: Approval }) {
  const { threadId, threadDeleted, agent, createdAt } = approval;
  const thread = use(Directory).threads?.find(({ id }) => id === threadId);
  const now = useNow(30_000);
  return (
    <p className="origin row small muted">
      {threadDeleted ? (
        <>
          <span className="clip">{threadId}</span>
          <Badge>Thread deleted</Badge>
        </>
      ) : (
        <a className="link clip" href={linkTo("threads", threadId)}>
          {thread ? nameOf(thread) : threadId}
        </a>
      )}
      <span className="figure">{agent}</span>
      <time className="figure" dateTime={createdAt} title={dateTime(createdAt)}>
        asked {ago(createdAt, now)}
      </time>
    </p>
  );
}

export function Decisions({ approval: { decisions } }: { approval: Approval }) {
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
          {decision.evenIfChanged && ", even if it changes"}
          {verdict === "Answered"
            ? `: ${show(decision.payload)}`
            : Boolean(decision.reason) && `: ${show(decision.reason)}`}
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

function resultOf({ question, laterQuestion, answer, outcome }: Approval): Fields {
  const changes = laterQuestion === null ? {} : differences(question, laterQuestion);
  const later = Object.entries(changes).map(([name, change]) => `${name}: ${change}`);
  return {
    // As JSON, so that the text "true" and the value true differ.
    ...(answer !== null && { "Literal answer": JSON.stringify(answer) }),
    ...(later.length > 0 && { "Asked on going on": later.join("\n") }),
    Outcome: outcome ? OUTCOMES[outcome] : "None is on record.",
  };
}

export function Decided({ approval }: { approval: Approval }) {
  const [verdict, tone] = verdictOf(approval);
  return (
    <article className="card record stack">
      <header className="row">
        <h3 className="grow clip">{titleOf(approval.interrupt)}</h3>
        <Badge tone={tone}>{verdict}</Badge>
      </header>
      <Origin approval={approval} />
      <Asked interrupt={approval.interrupt} />
      <Pairs fields={argumentsOf(approval)} />
      <Decisions approval={approval} />
      <Pairs fields={resultOf(approval)} />
    </article>
  );
}
