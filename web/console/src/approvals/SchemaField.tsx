import { useId, useState } from "react";
import { sentence } from "../ui/format";
import {
  type Fields,
  fieldsOf,
  isFields,
  listOf,
  numberOf,
  parseJson,
  pretty,
  show,
  stringOf,
} from "../ui/values";

interface Props {
  name: string;
  schema: unknown;
  /** The schema that holds the `$defs`. */
  root: Fields;
  required: boolean;
  /** The references that the fields around this one have opened. */
  within?: unknown[];
  value: unknown;
  onChange(value: unknown): void;
}

/** Look through a reference, and through the "or null" of an optional field. */
export function resolve(schema: unknown, root: Fields): Fields {
  const own = fieldsOf(schema);
  const forms = listOf(own.anyOf)
    .map(fieldsOf)
    .filter(({ type }) => type !== "null");
  const merged = forms.length === 1 ? { ...forms[0], ...own } : own;
  const name = stringOf(merged.$ref)?.replace("#/$defs/", "") ?? "";
  return { ...fieldsOf(fieldsOf(root.$defs)[name]), ...merged };
}

function JsonInput({
  value,
  onChange,
  ...rest
}: Pick<Props, "value" | "onChange" | "required"> & { id: string }) {
  const [initial] = useState(() => pretty(value));
  return (
    <textarea
      {...rest}
      className="input mono"
      placeholder="JSON"
      defaultValue={initial}
      onChange={({ target }) => {
        const parsed = parseJson(target.value);
        target.setCustomValidity(target.value && parsed === undefined ? "This is not JSON." : "");
        onChange(parsed);
      }}
    />
  );
}

function Input({
  schema,
  value,
  onChange,
  ...rest
}: Omit<Props, "name" | "root"> & { id: string; schema: Fields }) {
  const { type } = schema;
  const options = Array.isArray(schema.enum)
    ? schema.enum
    : type === "boolean"
      ? [true, false]
      : undefined;
  if (options) {
    return (
      <select
        {...rest}
        className="input"
        value={options.includes(value) ? options.indexOf(value) : ""}
        onChange={({ target }) => onChange(options[target.selectedIndex - 1])}
      >
        <option value="">Choose…</option>
        {options.map((option, index) => (
          <option key={show(option)} value={index}>
            {option === true ? "Yes" : option === false ? "No" : show(option)}
          </option>
        ))}
      </select>
    );
  }
  if (type === "number" || type === "integer") {
    return (
      <input
        {...rest}
        className="input"
        type="number"
        step={type === "integer" ? 1 : "any"}
        min={numberOf(schema.minimum)}
        max={numberOf(schema.maximum)}
        defaultValue={numberOf(value)}
        onChange={({ target }) => onChange(target.value ? target.valueAsNumber : undefined)}
      />
    );
  }
  if (type === "string") {
    // To JSON Schema, a string that is required may still be empty.
    return (
      <textarea
        id={rest.id}
        required={rest.required && value === undefined}
        className="input"
        rows={1}
        value={stringOf(value) ?? ""}
        onChange={({ target }) => onChange(target.value)}
      />
    );
  }
  return <JsonInput {...rest} value={value} onChange={onChange} />;
}

/** The fields of an object: those that its schema names, and any others that it has. */
export function ObjectFields(props: Omit<Props, "name" | "required">) {
  const { schema, root, value, onChange, within = [] } = props;
  const { properties, required, $ref } = resolve(schema, root);
  const fields = fieldsOf(value);
  const [held] = useState(fields);
  return Object.keys({ ...fieldsOf(properties), ...held }).map((name) => (
    <SchemaField
      key={name}
      name={name}
      schema={fieldsOf(properties)[name]}
      root={root}
      required={listOf(required).includes(name)}
      within={[...within, $ref]}
      value={fields[name]}
      onChange={(field) => onChange({ ...fields, [name]: field })}
    />
  ));
}

/** A form field for any JSON Schema. What has no control of its own is written as JSON. */
export function SchemaField({ name, root, within = [], ...rest }: Props) {
  const id = useId();
  const resolved = resolve(rest.schema, root);
  // A field with no type keeps that of its first value, also while it is cleared.
  const [schema] = useState<Fields>(() =>
    resolved.anyOf ? resolved : { type: typeof rest.value, ...resolved },
  );
  const label = stringOf(schema.title) ?? sentence(name);
  // A schema may refer to itself, so an empty reference opens only if it must be filled, and once.
  const mustOpen = rest.required && !schema.anyOf && !within.includes(schema.$ref);
  const [isOpen] = useState(!schema.$ref || isFields(rest.value) || mustOpen);
  if (isFields(schema.properties) && isOpen) {
    return (
      <fieldset className="fields nested">
        <legend>{label}</legend>
        <ObjectFields {...rest} root={root} within={within} />
      </fieldset>
    );
  }
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <Input {...rest} id={id} schema={schema} />
      {schema.description != null && <p className="small muted">{show(schema.description)}</p>}
    </div>
  );
}
