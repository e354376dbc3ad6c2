/** The two ways to answer an interrupt: with a verdict, or with a value. */

import { interruptMarks, type Waiver } from "@runwire/client";
import { useState } from "react";
import type { Interrupt } from "../blocks/pipeline";
import { Button, Pairs } from "../ui/controls";
import { type Fields, fieldsOf, isFields, listOf, parseJson, pretty, show } from "../ui/values";
import { allows, denialOf, isBudget, isGate } from "./question";
import { ObjectFields, resolve, SchemaField } from "./SchemaField";

export type Reply = Waiver &
  (
    | { type: "approve" | "deny"; editedArgs?: Fields; reason?: string }
    | { type: "resolve"; status: "resolved" | "cancelled"; payload?: unknown }
  );

interface FormProps {
  interrupt: Interrupt;
  /** Sends the reply if every field is valid. */
  submit(reply: Reply): void;
  /** Sends the reply whatever the fields hold. */
  refuse(reply: Reply): void;
}

const answer = (payload: unknown): Reply => ({ type: "resolve", status: "resolved", payload });

function defaults(schema: Fields): Fields {
  const properties = Object.entries(fieldsOf(schema.properties));
  return Object.fromEntries(
    properties.map(([name, field]) => [name, fieldsOf(field).default ?? undefined]),
  );
}

/** Whether the schema's own field `approved` says yes or no. */
export function hasApproved(interrupt: Interrupt): boolean {
  const { onDeny, answers } = interruptMarks(interrupt);
  const isNamed = "approved" in fieldsOf(interrupt.responseSchema?.properties);
  return isNamed && (!onDeny || answers !== undefined);
}

/** Yes or no, with whatever else a schema with `approved` takes. */
export function VerdictForm({ interrupt, submit, refuse }: FormProps) {
  const root = hasApproved(interrupt) ? fieldsOf(interrupt.responseSchema) : {};
  const {
    approved,
    reason: takesReason,
    editedArgs: argsSchema,
    ...others
  } = fieldsOf(root.properties);
  const { args } = interruptMarks(interrupt);
  const editable = isFields(args) && (argsSchema !== undefined || !interrupt.responseSchema);
  const [edited, setEdited] = useState<unknown>(args);
  const [initial] = useState(() => defaults({ properties: others }));
  const [rest, setRest] = useState<unknown>(initial);
  const [typedReason, setReason] = useState("");
  const reason = typedReason || undefined;
  const editedArgs = pretty(edited) === pretty(args) ? undefined : fieldsOf(edited);
  const needsReason = listOf(root.required).includes("reason");
  const isFilled = pretty(rest) !== pretty(initial) && Object.values(fieldsOf(rest)).some(show);
  // `approve` and `deny` carry none of a schema's further fields, so those go in a whole answer.
  const whole = (verdict: Fields) =>
    answer({ ...fieldsOf(rest), reason: takesReason ? reason : undefined, ...verdict });
  const approval: Reply =
    isGate(interrupt) || pretty(rest) === "{}"
      ? { type: "approve", editedArgs, reason }
      : whole({ approved: true, editedArgs });
  const [yes, no] = isBudget(interrupt) ? ["Go on", "End the turn"] : ["Approve", "Deny"];
  const denial = denialOf(interrupt);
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
        <input
          className="input"
          aria-label="Reason"
          placeholder={needsReason ? "Reason" : "Reason (optional)"}
          required={needsReason}
          value={typedReason}
          onChange={({ target }) => setReason(target.value)}
        />
        {isFilled && allows(interrupt, false) && (
          <Button onClick={() => submit(whole({ approved: false }))}>
            {isGate(interrupt) ? "Respond instead" : "Answer no with these"}
          </Button>
        )}
        <Button onClick={() => refuse({ type: "deny", reason })}>{no}</Button>
        {allows(interrupt, true) && (
          <Button className="primary" onClick={() => submit(approval)}>
            {editedArgs ? "Approve with edits" : yes}
          </Button>
        )}
      </footer>
      {denial && <p className="small muted">{denial}</p>}
    </>
  );
}

export function AnswerForm({ interrupt, submit, refuse }: FormProps) {
  const { responseSchema } = interrupt;
  const root = fieldsOf(
    responseSchema ?? {
      type: "string",
      description:
        "JSON is sent as such, and anything else as text. The agent may take any of it for a yes.",
    },
  );
  const schema = resolve(root, root);
  const [value, setValue] = useState<unknown>(
    schema.properties ? defaults(schema) : schema.default,
  );
  const field = { schema, root, value, onChange: setValue };
  return (
    <>
      <Pairs fields={fieldsOf(interruptMarks(interrupt).args)} />
      <div className="fields">
        {schema.properties ? (
          <ObjectFields {...field} />
        ) : (
          <SchemaField name="answer" required {...field} />
        )}
      </div>
      <footer className="row wrap">
        <span className="grow" />
        <Button onClick={() => refuse({ type: "resolve", status: "cancelled" })}>
          End the turn
        </Button>
        <Button
          className="primary"
          onClick={() => submit(answer(responseSchema ? value : (parseJson(show(value)) ?? value)))}
        >
          Answer
        </Button>
      </footer>
    </>
  );
}
