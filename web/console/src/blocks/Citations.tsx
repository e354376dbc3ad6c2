import { ExternalLink } from "lucide-react";
import { use } from "react";
import { safeLink } from "../ui/values";
import { Actions } from "./actions";
import type { Citation } from "./pipeline";

const nameOf = ({ title, url, citedText }: Citation) => title ?? url ?? citedText ?? "Source";

/** The number of a source, which leads to the event that held it. */
export function CitationMark({ citation }: { citation: Citation }) {
  const { showEvent } = use(Actions);
  const { number, cursor, citedText } = citation;
  const title = [nameOf(citation), citedText].filter(Boolean).join("\n");
  if (cursor === undefined)
    return (
      <span className="mark" title={title}>
        {number}
      </span>
    );
  return (
    <button
      type="button"
      className="mark"
      title={title}
      aria-label={`Source ${number}: show its event`}
      onClick={() => showEvent(cursor)}
    >
      {number}
    </button>
  );
}

export function Sources({ citations }: { citations: Citation[] }) {
  const sources = new Map(citations.map((citation) => [citation.number, citation]));
  return (
    <ul className="sources row wrap" aria-label="Sources">
      {[...sources.values()].map((citation) => {
        const address = safeLink(citation.url);
        const name = <span className="clip">{nameOf(citation)}</span>;
        return (
          <li className="row" key={citation.number}>
            <CitationMark citation={citation} />
            {address ? (
              <a className="row" href={address} title={address} target="_blank" rel="noreferrer">
                {name}
                <ExternalLink />
              </a>
            ) : (
              name
            )}
          </li>
        );
      })}
    </ul>
  );
}
