/** Files that are fetched by address. An element's own request would have no token, so all are blobs. */

import { useRunwire } from "@runwire/client/react";
import { Paperclip, Play } from "lucide-react";
import { use, useEffect, useState } from "react";
import { Button, Failure } from "../ui/controls";
import { useAttempt } from "../ui/hooks";
import { Actions } from "./actions";

const SHOWN_BYTES = 2 ** 20;
const SAVING_MS = 60_000;

interface Props {
  address: string;
  name: string;
}

/** A blob has the page's origin, so it keeps the type that the server gave, which runs no script. */
function useBlobUrl(address: string, isWanted: boolean) {
  const client = useRunwire();
  const { threadId } = use(Actions);
  const [loaded, setLoaded] = useState<{ url?: string; failed?: boolean }>({});
  useEffect(() => {
    if (!isWanted) return;
    const over = new AbortController();
    client.file(threadId, address, { signal: over.signal }).then(
      (blob) => {
        if (over.signal.aborted) return;
        const url = URL.createObjectURL(blob);
        over.signal.addEventListener("abort", () => URL.revokeObjectURL(url));
        setLoaded({ url });
      },
      () => over.signal.aborted || setLoaded({ failed: true }),
    );
    return () => over.abort();
  }, [client, threadId, address, isWanted]);
  return { ...loaded, fail: () => setLoaded({ failed: true }) };
}

export function StoredFile({ address, name }: Props) {
  const client = useRunwire();
  const { threadId } = use(Actions);
  const { attempt, pending, error } = useAttempt();
  const save = async () => {
    const href = URL.createObjectURL(await client.file(threadId, address));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
  };
  return (
    <>
      <button type="button" className="chip" disabled={pending} onClick={() => attempt(save)}>
        <Paperclip />
        <span className="clip">{name}</span>
      </button>
      <Failure error={error} />
    </>
  );
}

export function StoredImage({ address, name }: Props) {
  const { url, failed, fail } = useBlobUrl(address, true);
  if (failed) return <StoredFile address={address} name={name} />;
  if (!url) return <div className="skeleton pulse" role="status" aria-label={`Loading ${name}`} />;
  return <img className="media" src={url} alt={name} onError={fail} />;
}

/** It is fetched only once it is to be played. */
export function StoredPlayer({ address, name, type: Player }: Props & { type: "audio" | "video" }) {
  const [isWanted, want] = useState(false);
  const { url, failed, fail } = useBlobUrl(address, isWanted);
  if (failed) return <StoredFile address={address} name={name} />;
  if (url)
    return (
      <Player className="media" src={url} aria-label={name} onError={fail} controls autoPlay />
    );
  return (
    <button type="button" className="chip" disabled={isWanted} onClick={() => want(true)}>
      <Play />
      <span className="clip">{name}</span>
    </button>
  );
}

/** A tool's large result: its start, as much more as a page can show, and the whole to save. */
export function StoredText({ address, start }: { address: string; start: string }) {
  const client = useRunwire();
  const { threadId } = use(Actions);
  const { attempt, pending, error } = useAttempt();
  const [more, setMore] = useState<string>();
  const load = async () => {
    const blob = await client.file(threadId, address, { end: SHOWN_BYTES });
    setMore((await blob.text()) + (blob.size < SHOWN_BYTES ? "" : "…"));
  };
  return (
    <>
      <pre className="code">{more ?? start}</pre>
      <div className="row wrap">
        {more === undefined && (
          <Button disabled={pending} onClick={() => attempt(load)}>
            Show more
          </Button>
        )}
        <StoredFile address={address} name="result.txt" />
      </div>
      <Failure error={error} />
    </>
  );
}
