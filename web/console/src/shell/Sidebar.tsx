import type { ThreadInfo } from "@runwire/client";
import { useApprovals, useConnection, useRunwire } from "@runwire/client/react";
import {
  Activity,
  Archive,
  ChartGantt,
  Inbox,
  LogOut,
  type LucideIcon,
  Moon,
  SquarePen,
  Sun,
  SunMoon,
} from "lucide-react";
import { type ReactNode, use, useCallback, useLayoutEffect, useState } from "react";
import logo from "../logo.svg";
import { Badge, IconButton } from "../ui/controls";
import { useLoaded, usePreference } from "../ui/hooks";
import { linkTo, type Route } from "./route";
import { Directory, nameOf, Session } from "./session";

const PAGE = 50;
const THEMES = {
  system: { icon: SunMoon, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;

function Item({
  href,
  current,
  icon: Icon,
  children,
}: {
  href: string;
  current: boolean;
  icon?: LucideIcon;
  children: ReactNode;
}) {
  const close = () => document.getElementById("sidebar")?.hidePopover();
  return (
    <a className="item" href={href} aria-current={current ? "page" : undefined} onClick={close}>
      {Icon && <Icon />}
      {children}
    </a>
  );
}

function ThreadItems({ threads, route }: { threads: ThreadInfo[]; route: Route }) {
  return threads.map((thread) => (
    <Item
      key={thread.id}
      href={linkTo("threads", thread.id)}
      current={"threadId" in route && route.threadId === thread.id}
    >
      <span className="grow clip">{nameOf(thread)}</span>
      {thread.status === "running" && (
        <span className="dot" data-tone="live" role="img" aria-label="Running" />
      )}
      {thread.status === "interrupted" && (
        <span className="dot" data-tone="warn" role="img" aria-label="Paused" />
      )}
      <span className="agent small muted clip">{thread.agent}</span>
    </Item>
  ));
}

/** The pages after the first, or the archive. They are read again whenever the first is. */
function MoreThreads({
  archived,
  cursor,
  route,
}: {
  archived: boolean;
  cursor?: string;
  route: Route;
}) {
  const client = useRunwire();
  const { threads: first } = use(Directory);
  // biome-ignore lint/correctness/useExhaustiveDependencies: see above.
  const load = useCallback(
    () => client.threads({ archived, cursor, limit: PAGE }),
    [client, archived, cursor, first],
  );
  const { data } = useLoaded(load);
  if (!data) return null;
  return (
    <ThreadPage archived={archived} threads={data.items} next={data.nextCursor} route={route} />
  );
}

function ThreadPage({
  archived,
  threads,
  next,
  route,
}: {
  archived: boolean;
  threads: ThreadInfo[];
  next?: string | null;
  route: Route;
}) {
  const [cursor, setCursor] = useState<string>();
  return (
    <>
      <ThreadItems threads={threads} route={route} />
      {threads.length === 0 && <p className="none small muted">None yet.</p>}
      {cursor && <MoreThreads archived={archived} cursor={cursor} route={route} />}
      {next && !cursor && (
        <button type="button" className="item muted" onClick={() => setCursor(next)}>
          Show more
        </button>
      )}
    </>
  );
}

function Footer() {
  const { signOut } = use(Session);
  const { status, transport } = useConnection();
  const [theme, setTheme] = usePreference<keyof typeof THEMES>("theme", "system");
  const { icon, next } = THEMES[theme];
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  const over = { socket: "WebSocket", sse: "SSE", poll: "polling" }[transport ?? "socket"];
  const words = {
    idle: "",
    connecting: "Connecting",
    online: `Live over ${over}`,
    offline: "Offline",
  }[status];
  return (
    <footer className="row small muted">
      {words && <span className="dot" data-tone={status === "online" ? "good" : "warn"} />}
      <span className="grow clip">{words}</span>
      {signOut && <IconButton icon={LogOut} label="Sign out" onClick={signOut} />}
      <IconButton icon={icon} label={`Theme: ${theme}`} onClick={() => setTheme(next)} />
    </footer>
  );
}

export function Sidebar({ route }: { route: Route }) {
  const { threads, nextCursor } = use(Directory);
  const { approvals, hasMore } = useApprovals();
  const [archived, setArchived] = useState(false);
  return (
    <aside id="sidebar" className="sidebar" popover="auto">
      <div className="brand row">
        <img src={logo} alt="" />
        Runwire
      </div>
      <nav aria-label="Pages">
        <Item href="#/" icon={SquarePen} current={route.page === "chat" && route.fresh}>
          New thread
        </Item>
        <Item href="#/approvals" icon={Inbox} current={route.page === "approvals"}>
          <span className="grow">Approvals</span>
          {approvals.length > 0 && (
            <Badge tone="warn">
              {approvals.length}
              {hasMore && "+"}
            </Badge>
          )}
        </Item>
        <Item href="#/fan-out" icon={ChartGantt} current={route.page === "fan-out"}>
          Fan-out
        </Item>
        <Item href="#/metrics" icon={Activity} current={route.page === "metrics"}>
          Metrics
        </Item>
      </nav>
      <header className="row">
        <h2 className="grow small muted">{archived ? "Archived" : "Threads"}</h2>
        <IconButton
          icon={Archive}
          label="Show archived threads"
          aria-pressed={archived}
          onClick={() => setArchived(!archived)}
        />
      </header>
      <nav className="threads" aria-label="Threads">
        {archived && <MoreThreads archived route={route} />}
        {!archived && threads && (
          <ThreadPage archived={false} threads={threads} next={nextCursor} route={route} />
        )}
      </nav>
      <Footer />
    </aside>
  );
}
