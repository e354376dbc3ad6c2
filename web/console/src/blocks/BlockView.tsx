import { memo, use } from "react";
import { ApprovalCard } from "../approvals/ApprovalCard";
import { Badge, Button, Failure } from "../ui/controls";
import { useAttempt } from "../ui/hooks";
import { Artifact } from "./Artifact";
import { Actions } from "./actions";
import { Sources } from "./Citations";
import { Markdown } from "./Markdown";
import { type Block, type BlockOf, citationsOf } from "./pipeline";
import { Step } from "./Step";

function Text({ text, streaming, preamble, stopped, failed, cut, cited }: BlockOf<"text">) {
  return (
    <div className="text" data-phase={preamble ? "preamble" : "final"} aria-busy={streaming}>
      <Markdown text={text} streaming={streaming} citations={citationsOf(cited)} />
      {stopped && (failed ? <Badge tone="bad">Failed</Badge> : <Badge tone="warn">Stopped</Badge>)}
      {cut && <Badge tone="warn">{cut}</Badge>}
    </div>
  );
}

function Progress({ message, fraction }: BlockOf<"progress">) {
  return (
    <div className="progress row small muted">
      <progress value={fraction} aria-label="Progress" />
      <span className="clip">{message}</span>
    </div>
  );
}

function Question({ interrupt }: BlockOf<"approval">) {
  return (
    <ApprovalCard key={interrupt.id} interrupt={interrupt} threadId={use(Actions).thread?.id} />
  );
}

function RunError({ message, code, canRetry }: BlockOf<"error">) {
  const { thread } = use(Actions);
  const { attempt, pending, error } = useAttempt();
  return (
    <Failure error={error ?? message}>
      <code className="muted figure">{code}</code>
      {thread && canRetry && (
        <Button disabled={pending} onClick={() => attempt(thread.retry)}>
          Try again
        </Button>
      )}
    </Failure>
  );
}

function bodyOf(block: Block, detailed: boolean) {
  switch (block.kind) {
    case "citation":
      return <Sources citations={citationsOf(block.cited)} />;
    case "progress":
      return <Progress {...block} />;
    case "artifact":
      return <Artifact type={block.type} content={block.content} />;
    case "approval":
      return <Question {...block} />;
    case "error":
      return <RunError {...block} />;
    default:
      if (block.kind === "text" && !block.lane) return <Text {...block} />;
      return <Step block={block} detailed={detailed} />;
  }
}

export function sameBlock(a: Block, b: Block | undefined): boolean {
  const keys = Object.keys({ ...a, ...b }) as (keyof Block)[];
  return keys.every((key) => a[key] === b?.[key]);
}

export const BlockView = memo(
  ({ block, detailed }: { block: Block; detailed: boolean }) => (
    <div className="block" data-block={block.kind}>
      {bodyOf(block, detailed)}
    </div>
  ),
  (a, b) => a.detailed === b.detailed && sameBlock(a.block, b.block),
);
