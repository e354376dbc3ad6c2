import { addressOfText } from "@runwire/client";
import {
  Brain,
  Check,
  ChevronRight,
  CircleDashed,
  GitFork,
  Hand,
  LoaderCircle,
  type LucideIcon,
  X,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Tone } from "../ui/controls";
import { fieldsOf, parseJson, pretty, show, textOf } from "../ui/values";
import { StoredText } from "./Files";
import { Markdown } from "./Markdown";
import { Parts } from "./Parts";
import { type BlockOf, citationsOf, isActive, type ToolStatus } from "./pipeline";

interface Look {
  icon: LucideIcon;
  tone: Tone;
  label: string;
  hint?: string;
  status?: string;
  body?: ReactNode;
}

const BUSY = { icon: LoaderCircle, tone: "live" } as const;

const TOOL_LOOKS: Record<ToolStatus, Omit<Look, "label">> = {
  preparing: { ...BUSY, status: "Preparing" },
  running: { ...BUSY, status: "Running" },
  waiting: { icon: Hand, tone: "warn", status: "Needs approval" },
  succeeded: { icon: Check, tone: "good", status: "Done" },
  failed: { icon: X, tone: "bad", status: "Failed" },
  unanswered: { icon: CircleDashed, tone: "plain", status: "No result" },
};

function toolLook({ name, label, status, args, result }: BlockOf<"tool">): Look {
  // Half of the arguments is neither JSON nor a fact.
  const whole = status === "preparing" ? undefined : parseJson(args);
  const text = textOf(result);
  const parsed = parseJson(text);
  const address = addressOfText(result);
  const hint = Object.values(fieldsOf(whole)).filter((value) => typeof value !== "object");
  const body = (
    <>
      <pre className="code">
        {name}({whole === undefined ? "…" : pretty(whole)})
      </pre>
      {address ? (
        <StoredText key={address} address={address} start={text} />
      ) : (
        <>
          {text && <pre className="code">{typeof parsed === "object" ? pretty(parsed) : text}</pre>}
          <Parts content={result} />
        </>
      )}
    </>
  );
  return { ...TOOL_LOOKS[status], label, hint: hint.map(show).join(" · "), body };
}

type StepBlock = BlockOf<"thinking" | "reasoning" | "tool" | "text">;

function cutLabel({ stopped, failed, cut }: BlockOf<"text">): string | undefined {
  if (!stopped) return cut;
  return failed ? "Failed" : "Stopped";
}

function lookOf(block: StepBlock): Look {
  if (block.kind === "thinking") return { ...BUSY, label: block.label };
  if (block.kind === "tool") return toolLook(block);
  const { text, streaming } = block;
  const inLane = block.kind === "text";
  return {
    ...(isActive(block) ? BUSY : { icon: inLane ? GitFork : Brain, tone: "plain" }),
    label: (inLane && block.lane) || "Reasoning",
    hint: text.slice(0, 200).replace(/[*`#]/g, ""),
    status: inLane ? cutLabel(block) : undefined,
    body: (
      <Markdown text={text} streaming={streaming} citations={citationsOf(inLane && block.cited)} />
    ),
  };
}

/** Every kind of step is this one row, so that the first can take over the thinking row. */
export function Step({ block, detailed }: { block: StepBlock; detailed: boolean }) {
  const [chosen, choose] = useState<boolean>();
  const { icon: Icon, tone, label, hint, status, body } = lookOf(block);
  const open = body !== undefined && (chosen ?? detailed);
  return (
    <div className="step" data-tone={tone}>
      <button
        type="button"
        disabled={!body}
        aria-expanded={body ? open : undefined}
        onClick={() => choose(!open)}
      >
        <Icon className={tone === "live" ? "spin" : undefined} />
        <span className="label clip">{label}</span>
        {!open && hint && <span className="hint clip">{hint}</span>}
        {status && (
          <span className={tone === "good" ? "status unseen" : "status badge"}>{status}</span>
        )}
        {body && <ChevronRight className="chevron" />}
      </button>
      {open && <div className="stack">{body}</div>}
    </div>
  );
}
