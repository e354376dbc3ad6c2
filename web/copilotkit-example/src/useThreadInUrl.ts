import { useEffect, useState } from "react";

/** The thread's id lives in the address, so a reload or a second tab finds the same thread. */
export function useThreadInUrl() {
  const [threadId, setThreadId] = useState(
    () => new URLSearchParams(location.search).get("thread") || crypto.randomUUID(),
  );
  useEffect(() => {
    const url = new URL(location.href);
    url.searchParams.set("thread", threadId);
    history.replaceState(null, "", url);
  }, [threadId]);
  return [threadId, (id: string = crypto.randomUUID()) => setThreadId(id)] as const;
}
