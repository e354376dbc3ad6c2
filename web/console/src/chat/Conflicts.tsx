import type { Conflict } from "@runwire/client";
import { GitMerge, X } from "lucide-react";
import { useState } from "react";
import { IconButton } from "../ui/controls";

function describe({ path, kept, lost }: Conflict): string {
  const other = lost === undefined ? "its removal" : JSON.stringify(lost);
  return `${path}: ${JSON.stringify(kept)} was kept, and ${other} gave way.`;
}

/** What gave way when two sides changed one field of the state. It stays until it is dismissed. */
export function Conflicts({ conflicts }: { conflicts: readonly Conflict[] }) {
  const [dismissed, dismiss] = useState<readonly Conflict[]>([]);
  const fresh = conflicts.filter((conflict) => !dismissed.includes(conflict));
  if (fresh.length === 0) return null;
  return (
    <div className="notice conflicts" data-tone="warn" role="alert">
      <GitMerge />
      <p className="grow plain">
        {["Two changes to the shared state conflicted.", ...fresh.map(describe)].join("\n")}
      </p>
      <IconButton icon={X} label="Dismiss" onClick={() => dismiss(conflicts)} />
    </div>
  );
}
