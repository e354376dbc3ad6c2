import Compiled, { type MarkdownToJSX } from "markdown-to-jsx/react";
import { type ComponentProps, createContext, use } from "react";
import { safeLink } from "../ui/values";
import { CitationMark } from "./Citations";
import type { Citation } from "./pipeline";

const CITE = "#cite-";
const Cited = createContext<Citation[]>([]);

function Link({ href, children }: ComponentProps<"a">) {
  const number = href?.startsWith(CITE) ? Number(href.slice(CITE.length)) : undefined;
  const citation = use(Cited).find((each) => each.number === number);
  if (citation) return <CitationMark citation={citation} />;
  const address = safeLink(href);
  if (!address) return children;
  return (
    <a href={address} title={address} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

/** An image's address could carry the conversation away with no click, so it is only a link. */
const Picture = ({ src, alt }: ComponentProps<"img">) => <Link href={src}>{alt || "Image"}</Link>;

const Table = ({ children }: ComponentProps<"table">) => (
  <div className="sideways">
    <table>{children}</table>
  </div>
);

const OPTIONS: MarkdownToJSX.Options = {
  disableParsingRawHTML: true,
  disableFrontmatter: true,
  forceBlock: true,
  wrapper: null,
  // A heading's id would be a name of the model's choosing on `window`.
  slugify: () => "",
  overrides: { a: Link, img: Picture, table: Table },
};
const STREAMING = { ...OPTIONS, optimizeForStreaming: true };

/** Put a link behind each cited span, but not inside code, where it would show as written. */
function withMarks(text: string, citations: Citation[]): string {
  let marked = text;
  for (const { end, number } of citations.toSorted(
    (a, b) => b.end - a.end || b.number - a.number,
  )) {
    const before = marked.slice(0, end);
    if (before.split("`").length % 2 === 0) continue;
    // With no space, the link would become part of a bare address, or after a "!" an image.
    marked = `${before} [${number}](${CITE}${number})${marked.slice(end)}`;
  }
  return marked;
}

interface Props {
  text: string;
  streaming: boolean;
  citations?: Citation[];
}

export function Markdown({ text, streaming, citations = [] }: Props) {
  // Half of a closing marker would show for a moment as something else, such as `**a*` as italics.
  const settled = streaming ? text.replace(/[*_`~]{1,3}$/, "") : text;
  return (
    <div className="prose">
      <Cited value={citations}>
        <Compiled options={streaming ? STREAMING : OPTIONS}>
          {withMarks(settled, citations)}
        </Compiled>
      </Cited>
    </div>
  );
}
