import { useApprovals } from "@runwire/client/react";
import { Inbox, ScrollText } from "lucide-react";
import { use, useState } from "react";
import { Page } from "../shell/Page";
import { Session } from "../shell/session";
import { Button, Choice, Empty, Failure } from "../ui/controls";
import { ApprovalCard } from "./ApprovalCard";
import { Decided, Decisions, Origin } from "./Record";

const LISTS = { open: "Inbox", decided: "Audit trail" };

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
              Each is kept here, with its question, who made it, and what came of it.
            </Empty>
          ))}
        {hasMore && <Button onClick={loadMore}>Show more</Button>}
      </div>
    </Page>
  );
}
