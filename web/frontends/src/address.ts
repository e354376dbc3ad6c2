/** The server, the agent and the thread are in the page's address, so that they outlive a reload. */

const query = new URLSearchParams(location.search);

export const page = query.get("page");
export const server = query.get("server") ?? "http://127.0.0.1:8000";
export const agent = query.get("agent") ?? "support";

/** The thread that the address names, if it names one. */
export function namedThread(): string | null {
  return query.get("thread");
}

export function nameThread(id: string): string {
  query.set("thread", id);
  history.replaceState(null, "", `?${query}`);
  return id;
}
