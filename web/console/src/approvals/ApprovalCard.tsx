import { interruptMarks } from "@runwire/client";
import { useRunwire } from "@runwire/client/react";
import { Hand } from "lucide-react";
import { type ReactNode, use, useRef, useState } from "react";
import type { Interrupt } from "../blocks/pipeline";
import { Session } from "../shell/session";
import { Badge, Failure } from "../ui/controls";
import { dateTime, duration } from "../ui/format";
import { useAttempt, useNow } from "../ui/hooks";
import { show } from "../ui/values";
import { Asked } from "./Asked";
import { AnswerForm, hasApproved, type Reply, VerdictForm } from "./forms";
import { changesOf, titleOf } from "./question";
import { SchemaField } from "./SchemaField";

function Expiry({ at }: { at: string }) {
  const left = Date.parse(at) - useNow(1000);
  return (
    <time
      className="badge"
      data-tone={left < 60_000 ? "bad" : "warn"}
      dateTime={at}
      title={dateTime(at)}
    >
      {left > 0 ? `Expires in ${duration(Math.ceil(left / 1000) * 1000)}` : "Expired"}
    </time>
  );
}

interface Props {
  interrupt: Interrupt;
  /** Without it the card is only to be read. */
  threadId?: string;
  children?: ReactNode;
}

export function ApprovalCard({ interrupt, threadId, children }: Props) {
  const client = useRunwire();
  const { actor, setActor } = use(Session);
  const form = useRef<HTMLFormElement>(null);
  const { attempt, pending, error } = useAttempt();
  const [recorded, setRecorded] = useState(false);
  const [inWords, setInWords] = useState(interrupt.responseSchema?.properties !== undefined);
  const [waives, setWaives] = useState(false);
  const { expiresAt, approvers = 1, answers } = interruptMarks(interrupt);
  const several = approvers > 1;
  const { responseSchema: schema } = interrupt;
  const isYesOrNo = hasApproved(interrupt) || schema?.type === "boolean";
  const takesEither = !isYesOrNo && (!schema || answers !== undefined);
  const Form = isYesOrNo || (takesEither && !inWords) ? VerdictForm : AnswerForm;
  const hasChanged = Object.keys(changesOf(interrupt)).length > 0;
  const title = titleOf(interrupt);

  const send = async (reply: Reply) => {
    const command = { ...reply, interruptId: interrupt.id, actor: actor || undefined };
    if (threadId) setRecorded(await attempt(() => client.command(threadId, command)));
  };
  const submit = (reply: Reply) => {
    if (form.current?.reportValidity()) void send({ ...reply, evenIfChanged: waives || undefined });
  };
  return (
    // Enter in a field must not decide.
    <form
      ref={form}
      className="card approval stack"
      aria-label={title}
      onSubmit={(event) => event.preventDefault()}
    >
      <header className="row wrap">
        <Hand />
        <h3 className="grow clip">{title}</h3>
        {several && <Badge>Needs {approvers} approvers</Badge>}
        {expiresAt && threadId && <Expiry at={expiresAt} />}
      </header>
      {children}
      <Asked interrupt={interrupt} />
      <fieldset className="stack" disabled={pending || !threadId}>
        {several && setActor && (
          <div className="fields">
            <SchemaField
              name="Your name"
              schema={{ type: "string" }}
              root={{}}
              required
              value={actor || undefined}
              onChange={(name) => setActor(show(name))}
            />
          </div>
        )}
        {hasChanged && (
          <label className="row small">
            <input type="checkbox" checked={waives} onChange={() => setWaives(!waives)} />
            Let my answer stand even if this changes again
          </label>
        )}
        <Form interrupt={interrupt} refuse={send} submit={submit} />
        {takesEither && (
          <button type="button" className="link small" onClick={() => setInWords(!inWords)}>
            {inWords ? "Approve or deny instead" : "Write an answer instead"}
          </button>
        )}
      </fieldset>
      {recorded && several && (
        <p className="small muted" role="status">
          Your answer is on record.
        </p>
      )}
      <Failure error={error} />
    </form>
  );
}
