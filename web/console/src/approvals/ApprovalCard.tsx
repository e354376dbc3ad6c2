import type { Command } from "@runwire/client";
import { useRunwire } from "@runwire/client/react";
import { Hand } from "lucide-react";
import { type ReactNode, use, useRef, useState } from "react";
import type { Interrupt } from "../blocks/pipeline";
import { Session } from "../shell/session";
import { Badge, Button, Failure, Pairs } from "../ui/controls";
import { dateTime, duration, sentence } from "../ui/format";
import { useAttempt, useNow } from "../ui/hooks";
import {
  type Fields,
  fieldsOf,
  isFields,
  listOf,
  marksOf,
  numberOf,
  parseJson,
  pretty,
  show,
  stringOf,
} from "../ui/values";
import { ObjectFields, resolve, SchemaField } from "./SchemaField";

interface FormProps {
  interrupt: Interrupt;
  /** Sends the payload if every field is valid. */
  submit(payload: unknown): void;
  /** Sends the payload whatever the fields hold. With none, it cancels the interrupt. */
  refuse(payload?: unknown): void;
}

function defaults(schema: Fields): Fields {
  const properties = Object.entries(fieldsOf(schema.properties));
  return Object.fromEntries(
    properties.map(([name, field]) => [name, fieldsOf(field).default ?? undefined]),
  );
}

/** Yes or no, with whatever else the schema takes. An interrupt with no schema takes anything. */
function VerdictForm({ interrupt: { responseSchema, metadata }, submit, refuse }: FormProps) {
  const root = fieldsOf(responseSchema);
  const {
    approved,
    reason: takesReason,
    editedArgs: argsSchema,
    ...others
  } = fieldsOf(root.properties);
  const { args } = marksOf({ metadata });
  const editable = isFields(args) && (argsSchema !== undefined || !responseSchema);
  const allows = (answer: boolean) => listOf(fieldsOf(approved).enum ?? [answer]).includes(answer);
  const [edited, setEdited] = useState(args);
  const [rest, setRest] = useState<unknown>(() => defaults({ properties: others }));
  const [reason, setReason] = useState("");
  const changed = pretty(edited) !== pretty(args);
  const needsReason = listOf(root.required).includes("reason");
  const verdict = (approved: boolean) => ({
    ...fieldsOf(rest),
    approved,
    reason: reason || (needsReason ? "" : undefined),
  });
  return (
    <>
      {!editable && <Pairs fields={fieldsOf(args)} />}
      <div className="fields">
        {editable && (
          <ObjectFields schema={argsSchema} root={root} value={edited} onChange={setEdited} />
        )}
        <ObjectFields
          schema={{ ...root, properties: others }}
          root={root}
          value={rest}
          onChange={setRest}
        />
      </div>
      <footer className="row wrap">
        {(takesReason !== undefined || !responseSchema) && (
          <input
            className="input"
            aria-label="Reason"
            placeholder={needsReason ? "Reason" : "Reason (optional)"}
            required={needsReason}
            value={reason}
            onChange={({ target }) => setReason(target.value)}
          />
        )}
        {allows(false) && <Button onClick={() => refuse(verdict(false))}>Deny</Button>}
        {allows(true) && (
          <Button
            className="primary"
            onClick={() => submit({ ...verdict(true), editedArgs: changed ? edited : undefined })}
          >
            {changed ? "Approve with edits" : "Approve"}
          </Button>
        )}
      </footer>
    </>
  );
}

function AnswerForm({ interrupt: { responseSchema, metadata }, submit, refuse }: FormProps) {
  const root = fieldsOf(
    responseSchema ?? {
      type: "string",
      description: "JSON is sent as such, and anything else as text.",
    },
  );
  const schema = resolve(root, root);
  const [value, setValue] = useState<unknown>(
    schema.properties ? defaults(schema) : schema.default,
  );
  const field = { schema, root, value, onChange: setValue };
  return (
    <>
      <Pairs fields={fieldsOf(marksOf({ metadata }).args)} />
      <div className="fields">
        {schema.properties ? (
          <ObjectFields {...field} />
        ) : (
          <SchemaField name="answer" required {...field} />
        )}
      </div>
      <footer className="row wrap">
        <span className="grow" />
        <Button onClick={() => refuse()}>End the turn</Button>
        <Button
          className="primary"
          onClick={() => submit(responseSchema ? value : (parseJson(show(value)) ?? value))}
        >
          Answer
        </Button>
      </footer>
    </>
  );
}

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

/** What the graph put in its question, besides what the card shows in its own way. */
function detailsOf({ metadata, reason }: Interrupt): Fields {
  if (reason.startsWith("runwire:")) return {};
  const raw = fieldsOf(metadata?.langgraph).raw ?? {};
  if (typeof raw === "string") return {};
  const shownElsewhere = /^(message|reason|approvers|response_?schema|expires_?in_?seconds)$/i;
  const entries = Object.entries(isFields(raw) ? raw : { value: raw });
  return Object.fromEntries(entries.filter(([name]) => !shownElsewhere.test(name)));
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
  const [inWords, setInWords] = useState(false);
  const { tool, expiresAt, approvers } = marksOf(interrupt);
  const several = (numberOf(approvers) ?? 1) > 1;
  const { responseSchema: schema } = interrupt;
  const isVerdict = schema ? "approved" in fieldsOf(schema.properties) : !inWords;
  const Form = isVerdict ? VerdictForm : AnswerForm;
  const title = tool ? sentence(show(tool)) : "A question";

  const send = async (payload?: unknown) => {
    const status = payload === undefined ? "cancelled" : "resolved";
    const command: Command = {
      type: "resolve",
      interruptId: interrupt.id,
      status,
      payload,
      actor: actor || undefined,
    };
    if (threadId) setRecorded(await attempt(() => client.command(threadId, command)));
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
        {several && <Badge>Needs {show(approvers)} approvers</Badge>}
        {stringOf(expiresAt) && threadId && <Expiry at={show(expiresAt)} />}
      </header>
      {children}
      {interrupt.message && <p className="plain">{interrupt.message}</p>}
      <Pairs fields={detailsOf(interrupt)} />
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
        <Form
          interrupt={interrupt}
          refuse={send}
          submit={(payload) => form.current?.reportValidity() && send(payload)}
        />
        {!schema && (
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
