/** Routes live in the fragment, so the server has one page to serve, under any prefix. */

import { useEffect, useState } from "react";

export type Route =
  | { page: "chat"; threadId: string; fresh: boolean }
  | { page: "replay"; threadId: string }
  | { page: "approvals" | "fan-out" | "metrics" };

export const linkTo = (page: "threads" | "replay", threadId: string) =>
  `#/${page}?${new URLSearchParams({ id: threadId })}`;

// `crypto.randomUUID` is missing on pages that are not served over TLS or from loopback.
const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

function read(): Route {
  const [page, query] = location.hash.slice(2).split("?");
  const threadId = new URLSearchParams(query).get("id");
  if (page === "approvals" || page === "fan-out" || page === "metrics") return { page };
  if (page === "replay" && threadId) return { page, threadId };
  return { page: "chat", threadId: threadId || newId(), fresh: !threadId };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(read);
  useEffect(() => {
    const follow = () => setRoute(read());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
