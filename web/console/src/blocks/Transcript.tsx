import type { ThreadView } from "@runwire/client";
import { ChevronRight, ListChecks } from "lucide-react";
import { memo, useState } from "react";
import { counted } from "../ui/format";
import { BlockView, sameBlock } from "./BlockView";
import { type Block, isActive, isStep, type Turn, toTurns, withoutSteps } from "./pipeline";
import { Said } from "./Said";

export const MODES = { answer: "Answer", steps: "Steps", detail: "Detail" };
export type Mode = keyof typeof MODES;

function Summary({ steps, open, onToggle }: { steps: Block[]; open: boolean; onToggle(): void }) {
  const tools = steps.filter((step) => step.kind === "tool");
  const failed = tools.filter(({ status }) => status === "failed").length;
  return (
    <div className="summary step" data-tone="bad">
      <button type="button" aria-expanded={open} onClick={onToggle}>
        <ListChecks data-tone="plain" />
        <span className="figure">{counted(steps.length, "step")}</span>
        <span className="clip">{[...new Set(tools.map(({ label }) => label))].join(" · ")}</span>
        {failed > 0 && <span className="badge">{failed} failed</span>}
        <ChevronRight className="chevron" />
      </button>
    </div>
  );
}

interface TurnProps {
  turn: Turn;
  mode: Mode;
  /** Counts only when the turn first shows: steps that were seen live do not fold away. */
  live: boolean;
}

function TurnView({ turn: { said, blocks }, mode, live }: TurnProps) {
  const [foldable] = useState(!live);
  const [unfolded, setUnfolded] = useState(false);
  const steps = blocks.filter(isStep);
  const summed = mode === "steps" && foldable && steps.length > 0 && !steps.some(isActive);
  const shown = mode === "answer" || (summed && !unfolded) ? withoutSteps(blocks) : blocks;
  return (
    <article className="turn">
      {said && <Said message={said} />}
      {summed && <Summary steps={steps} open={unfolded} onToggle={() => setUnfolded(!unfolded)} />}
      {shown.map((block, index) => (
        // The first row has one key for whatever fills it, so the thinking row never remounts.
        <BlockView key={index === 0 ? "" : block.id} block={block} detailed={mode === "detail"} />
      ))}
    </article>
  );
}

const StillTurn = memo(
  TurnView,
  (a, b) =>
    a.mode === b.mode &&
    a.turn.said === b.turn.said &&
    a.turn.blocks.length === b.turn.blocks.length &&
    a.turn.blocks.every((block, index) => sameBlock(block, b.turn.blocks[index])),
);

interface Props {
  view: ThreadView;
  mode: Mode;
  working: boolean;
  live: boolean;
}

export function Transcript({ view, mode, working, live }: Props) {
  return (
    <div className="transcript">
      {toTurns(view, working).map((turn) => (
        <StillTurn key={turn.id} turn={turn} mode={mode} live={live} />
      ))}
    </div>
  );
}
