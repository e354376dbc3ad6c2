import { type AgentInfo, Runwire } from "@runwire/client";
import { RunwireProvider, useRunwire } from "@runwire/client/react";
import { useCallback, useMemo, useState } from "react";
import { Approvals } from "../approvals/Approvals";
import { Chat } from "../chat/Chat";
import { FanOut } from "../lanes/FanOut";
import { Replay } from "../replay/Replay";
import { Metrics } from "../stats/Metrics";
import { Button, Failure } from "../ui/controls";
import { useLoaded, usePreference } from "../ui/hooks";
import { Boundary } from "./Boundary";
import { type Route, useRoute } from "./route";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";
import { Directory, Session } from "./session";

const TOKEN = "runwire.token";
const POLL_MS = 3000;

function pageOf(route: Route) {
  switch (route.page) {
    case "chat":
      return <Chat threadId={route.threadId} fresh={route.fresh} />;
    case "replay":
      return <Replay threadId={route.threadId} />;
    case "approvals":
      return <Approvals />;
    case "fan-out":
      return <FanOut />;
    case "metrics":
      return <Metrics />;
  }
}

function Workspace({ agents }: { agents: AgentInfo[] }) {
  const client = useRunwire();
  const route = useRoute();
  const { data, reload } = useLoaded(
    useCallback(() => client.threads(), [client]),
    POLL_MS,
  );
  const directory = useMemo(
    () => ({ agents, threads: data?.items, nextCursor: data?.nextCursor, reload }),
    [agents, data, reload],
  );
  const place = `${route.page}/${"threadId" in route ? route.threadId : ""}`;
  return (
    <Directory value={directory}>
      <div className="workspace">
        <Sidebar route={route} />
        <Boundary key={place}>{pageOf(route)}</Boundary>
      </div>
    </Directory>
  );
}

function Connected({ token, onRefused }: { token: string | null; onRefused(): void }) {
  const [client] = useState(() => {
    const watching = async (url: string, init: RequestInit) => {
      const response = await fetch(url, init);
      if (response.status === 401) onRefused();
      return response;
    };
    const url = new URL(".", location.href).href;
    return new Runwire({ url, token, fetch: watching, files: "address" });
  });
  const { data: agents, error, reload } = useLoaded(useCallback(() => client.agents(), [client]));
  if (agents)
    return (
      <RunwireProvider client={client}>
        <Workspace agents={agents} />
      </RunwireProvider>
    );
  return (
    <main className="gate">
      <Failure error={error}>
        <Button onClick={reload}>Try again</Button>
      </Failure>
    </main>
  );
}

export function App() {
  const [actor, setActor] = usePreference<string>("actor", "");
  const [token, setToken] = useState(() => sessionStorage.getItem(TOKEN));
  const [asking, setAsking] = useState(false);
  const signIn = (given: string) => {
    sessionStorage.setItem(TOKEN, given);
    setToken(given);
    setAsking(false);
  };
  const ask = () => {
    sessionStorage.removeItem(TOKEN);
    setAsking(true);
  };
  const signOut = () => {
    setToken(null);
    ask();
  };
  if (asking) return <SignIn failed={token !== null} onToken={signIn} />;
  return (
    <Session value={token ? { signOut } : { actor, setActor }}>
      <Connected token={token} onRefused={ask} />
    </Session>
  );
}
