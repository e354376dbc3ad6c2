import { interruptMarks } from "@runwire/client";
import type { Interrupt } from "../blocks/pipeline";
import { Pairs } from "../ui/controls";
import { changesOf, detailsOf } from "./question";

function Again({ interrupt }: { interrupt: Interrupt }) {
  const changes = changesOf(interrupt);
  return (
    <div className="notice again" data-tone="warn" role="note">
      <p>
        {Object.keys(changes).length > 0
          ? "This has changed since it was last asked."
          : "This is asked again, because the last answer could not be used."}
      </p>
      <Pairs fields={changes} />
    </div>
  );
}

/** What an interrupt asks, as plain text. */
export function Asked({ interrupt }: { interrupt: Interrupt }) {
  return (
    <>
      {interrupt.message && <p className="question plain">{interrupt.message}</p>}
      <Pairs fields={detailsOf(interrupt)} />
      {interruptMarks(interrupt).previous && <Again interrupt={interrupt} />}
    </>
  );
}
