import { type PointerEvent, useState } from "react";
import { amount } from "./format";
import { useWidth } from "./hooks";

export interface Series {
  name: string;
  /** One for each label. A missing one leaves a gap. */
  values: (number | undefined)[];
}

interface Props {
  title: string;
  type: "bar" | "line";
  labels: string[];
  series: Series[];
  format?(value: number): string;
}

const HEIGHT = 140;
const LEFT = 46;
const LETTER_WIDTH = 6.5;
const LABEL_GAP = 18;
/** The scale of anything much larger would overflow. */
export const LARGEST = 1e100;

const colour = (index: number) => ({ color: `var(--series-${index % 5})` });

/** Round values that enclose zero and all of `values`, lowest first. */
function ticksFor(values: number[]): number[] {
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  const high = values.reduce((a, b) => Math.max(a, b), 0);
  const rough = high - low > 1 / LARGEST ? (high - low) / 4 : 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

export function Plot({ title, type, labels, series, format = amount }: Props) {
  const [figure, width] = useWidth();
  const [pointed, setPointed] = useState<number>();
  const ticks = ticksFor(
    series.flatMap(({ values }) => values.filter((value) => value !== undefined)),
  );
  const [low = 0, high = 1] = [ticks[0], ticks.at(-1)];
  const slot = Math.max(width - LEFT, 1) / labels.length;
  const x = (index: number) => LEFT + slot * (index + 0.5);
  const y = (value: number) => 6 + (HEIGHT * (high - value)) / (high - low);
  const letters = Math.max(Math.floor((slot - LABEL_GAP) / LETTER_WIDTH), 16);
  const longest = labels.reduce(
    (most, label) => Math.max(most, Math.min(label.length, letters)),
    1,
  );
  const every = Math.ceil((longest * LETTER_WIDTH + LABEL_GAP) / slot);
  const bar = Math.min((slot * 0.7) / series.length, 44);

  const point = (event: PointerEvent) => {
    const index = Math.floor(
      (event.clientX - event.currentTarget.getBoundingClientRect().left - LEFT) / slot,
    );
    setPointed(index in labels ? index : undefined);
  };
  const mark = (value: number, index: number, place: number) =>
    type === "line" ? (
      <circle key={index} cx={x(index)} cy={y(value)} r={slot < 12 ? 2 : 3} />
    ) : (
      <rect
        key={index}
        x={x(index) + bar * (place - series.length / 2)}
        y={Math.min(y(value), y(0))}
        width={bar * 0.92}
        height={Math.abs(y(value) - y(0))}
        rx={2}
      />
    );
  const path = (values: Series["values"]) =>
    values
      .map((value, index) =>
        value === undefined
          ? ""
          : `${values[index - 1] === undefined ? "M" : "L"}${x(index)} ${y(value)}`,
      )
      .join("");

  return (
    <figure className="plot" ref={figure}>
      <svg
        height={HEIGHT + 28}
        role="img"
        aria-label={title}
        onPointerMove={point}
        onPointerLeave={() => setPointed(undefined)}
      >
        {pointed !== undefined && (
          <rect className="pointed" x={LEFT + slot * pointed} y={6} width={slot} height={HEIGHT} />
        )}
        {ticks.map((tick) => (
          <g key={tick}>
            <line x1={LEFT} x2="100%" y1={y(tick)} y2={y(tick)} />
            <text x={LEFT - 8} y={y(tick) + 4} textAnchor="end">
              {format(tick)}
            </text>
          </g>
        ))}
        {labels.map(
          (label, index) =>
            index % every === Math.floor((every - 1) / 2) && (
              <text key={index} x={x(index)} y={HEIGHT + 24} textAnchor="middle">
                {label.length > letters ? `${label.slice(0, letters - 1)}…` : label}
              </text>
            ),
        )}
        {series.map(({ values }, place) => (
          <g key={place} style={colour(place)} fill="currentColor">
            {type === "line" && <path d={path(values)} />}
            {values.map((value, index) => value !== undefined && mark(value, index, place))}
          </g>
        ))}
      </svg>
      <figcaption className="row wrap small muted">
        {series.map(({ name, values }, place) => (
          <span className="row" key={place}>
            <span className="dot" style={colour(place)} />
            {name}
            {pointed !== undefined && values[pointed] !== undefined && (
              <b>{format(values[pointed])}</b>
            )}
          </span>
        ))}
        {pointed !== undefined && <span>{labels[pointed]}</span>}
      </figcaption>
    </figure>
  );
}
