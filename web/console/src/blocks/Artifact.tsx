import { Badge, Pairs } from "../ui/controls";
import { LARGEST, Plot } from "../ui/Plot";
import { type Fields, fieldsOf, isFields, listOf, pretty, show, stringOf } from "../ui/values";
import { Part } from "./Parts";

function Card({ data: { title, text, fields, ...others } }: { data: Fields }) {
  return (
    <>
      {text != null && <p className="plain">{show(text)}</p>}
      <Pairs fields={{ ...fieldsOf(fields), ...others }} />
    </>
  );
}

function Table({ data }: { data: Fields }) {
  const rows = listOf(data.rows);
  const columns = Array.isArray(data.columns) ? data.columns : Object.keys(fieldsOf(rows[0]));
  const cells = (row: unknown) =>
    isFields(row) ? columns.map((name) => row[show(name)]) : listOf(row);
  return (
    <div className="sideways">
      <table>
        <thead>
          <tr>
            {columns.map((name, column) => (
              <th key={column}>{show(name)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {cells(row).map((cell, column) => (
                <td key={column}>{show(cell ?? "")}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

const drawable = (value: unknown) =>
  typeof value === "number" && Math.abs(value) < LARGEST ? value : undefined;

function Chart({ data }: { data: Fields }) {
  const labels = listOf(data.labels).map(show);
  const series = listOf(data.series)
    .map(fieldsOf)
    .map(({ name, values }) => ({
      name: show(name),
      values: labels.map((_, index) => drawable(listOf(values)[index])),
    }));
  if (labels.length === 0) return null;
  const type = data.type === "line" ? "line" : "bar";
  return (
    <Plot title={stringOf(data.title) ?? "Chart"} type={type} labels={labels} series={series} />
  );
}

const Unknown = ({ data }: { data: Fields }) => <pre className="code">{pretty(data)}</pre>;
const BODIES = new Map([
  ["card", Card],
  ["table", Table],
  ["chart", Chart],
]);

/** A tool may give a bare list or text, where the convention is an object. */
function dataOf(type: string, data: unknown): Fields {
  return isFields(data) ? data : { [type === "table" ? "rows" : "text"]: data };
}

export function Artifact({ type, content }: { type: string; content: Fields }) {
  if (type === "attachment") return <Part part={content.data} />;
  const Body = BODIES.get(type) ?? Unknown;
  const data = Body === Unknown ? content : dataOf(type, content.data);
  const filling = content.status === "pending" || content.status === "partial";
  const failed = content.status === "failed";
  return (
    <section className="card artifact stack" data-artifact={type} aria-busy={filling}>
      {(data.title != null || failed) && (
        <header className="row">
          <h3 className="grow plain">{show(data.title)}</h3>
          {failed && <Badge tone="bad">This {type} was not finished</Badge>}
        </header>
      )}
      {Object.keys(data).length > 0 && <Body data={data} />}
      {filling && <div className="skeleton pulse" role="status" aria-label={`Making a ${type}`} />}
    </section>
  );
}
