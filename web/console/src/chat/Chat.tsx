import type { Content, Thread, ThreadSnapshot } from "@runwire/client";
import { useCommands, useThread } from "@runwire/client/react";
import { ArrowDown, WifiOff, X } from "lucide-react";
import { use, useCallback, useEffect, useMemo, useState } from "react";
import { Actions } from "../blocks/actions";
import { Transcript } from "../blocks/Transcript";
import { linkTo } from "../shell/route";
import { Directory, nameOf, useThreadInfo } from "../shell/session";
import { Badge, Button, Failure, IconButton } from "../ui/controls";
import { useAttempt, useFollowedEnd, useHeldPlace, usePreference } from "../ui/hooks";
import { textOf } from "../ui/values";
import { Composer } from "./Composer";
import { Conflicts } from "./Conflicts";
import { LiveEvents } from "./Events";
import { Stage, useDisplay } from "./Stage";
import { StateTree } from "./StateTree";
import { Branches, ThreadTools } from "./ThreadTools";
import { Welcome } from "./Welcome";

function Waiting({ thread, waiting }: { thread: Thread; waiting: ThreadSnapshot["waiting"] }) {
  const { attempt, error } = useAttempt();
  if (waiting.length === 0) return null;
  return (
    <>
      <ul className="waiting" aria-label="Waiting messages">
        {waiting.map(({ id, content, mode }) => (
          <li className="row" key={id}>
            <Badge tone={mode === "steer" ? "live" : "plain"}>
              {mode === "steer" ? "Steering" : "Queued"}
            </Badge>
            <span className="grow clip">{textOf(content) || "Attachment"}</span>
            <IconButton
              icon={X}
              label="Withdraw"
              onClick={() => attempt(() => thread.withdraw(id))}
            />
          </li>
        ))}
      </ul>
      <Failure error={error} />
    </>
  );
}

function Offline() {
  return (
    <div className="notice" data-tone="warn" role="status">
      <WifiOff />
      Offline. Runs go on, and this page will catch up.
    </div>
  );
}

/** Esc stops from anywhere on the page, unless it has something nearer to close. */
function useEscape(enabled: boolean, act: () => void) {
  useEffect(() => {
    if (!enabled) return;
    const onKeyDown = ({ key, defaultPrevented, isComposing }: KeyboardEvent) => {
      if (key !== "Escape" || defaultPrevented || isComposing) return;
      if (!document.querySelector("dialog[open], :popover-open")) act();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [enabled, act]);
}

function useSend(thread: Thread, agent: string | undefined, fresh: boolean, onSend: () => void) {
  const { reload } = use(Directory);
  return useCallback(
    async (content: Content, later: boolean) => {
      if (!agent) return false;
      const first = thread.get().messages.length === 0;
      onSend();
      try {
        await thread.send(agent, content, { ifBusy: later ? "enqueue" : "steer" });
      } catch {
        return false; // The thread shows why.
      }
      if (!first) return true;
      if (fresh) location.replace(linkTo("threads", thread.id));
      void reload();
      return true;
    },
    [thread, agent, fresh, onSend, reload],
  );
}

/** The thread's own agent, or for a new thread the one that the user chose. */
function useAgent(known: string | undefined, isNew: boolean) {
  const { agents } = use(Directory);
  const [preferred, choose] = usePreference<string>("agent", "");
  const chosen = (agents.find(({ name }) => name === preferred) ?? agents[0])?.name;
  return [known || (isNew ? chosen : undefined), choose] as const;
}

export function Chat({ threadId, fresh }: { threadId: string; fresh: boolean }) {
  const thread = useCommands(threadId);
  const view = useThread(threadId);
  const { reload: reloadList } = use(Directory);
  const { info, reload } = useThreadInfo(threadId, view.exists);
  const [startedHere] = useState(fresh);
  const isNew = startedHere || (view.loaded && !view.exists);
  const hasNoAgent = info?.agent === "";
  const [agent, chooseAgent] = useAgent(info?.agent, isNew || hasNoAgent);
  const display = useDisplay();
  const { mode, focus, showEvent } = display;
  const { scroller, away, toEnd } = useFollowedEnd();
  const holdPlace = useHeldPlace(scroller, view.messages[0]?.id);
  const { attempt, error } = useAttempt();

  const working = view.running || view.status === "submitted";
  const activity = working ? "running" : view.interrupts.length ? "paused" : "idle";
  const send = useSend(thread, agent, fresh, toEnd);
  const stop = useCallback(() => attempt(() => thread.stop()), [attempt, thread]);
  const showEarlier = () => {
    holdPlace();
    void attempt(thread.loadEarlier);
  };
  const actions = useMemo(() => ({ threadId: thread.id, thread, showEvent }), [thread, showEvent]);
  useEscape(working, stop);
  // biome-ignore lint/correctness/useExhaustiveDependencies: the list shows each thread's activity.
  useEffect(() => void reloadList(), [activity, reloadList]);

  const tools = (
    <>
      {view.exists && (
        <Branches thread={thread} runId={view.runId} idle={activity === "idle"} attempt={attempt} />
      )}
      {info && <ThreadTools info={info} onChange={reload} />}
    </>
  );
  const dock = (
    <>
      {away && (
        <IconButton className="to-end" icon={ArrowDown} label="Go to the end" onClick={toEnd} />
      )}
      {view.status === "offline" && <Offline />}
      <Conflicts conflicts={view.conflicts} />
      <Failure error={error} />
      <Waiting thread={thread} waiting={view.waiting} />
      <Composer ready={agent !== undefined} activity={activity} onSend={send} onStop={stop} />
    </>
  );
  const tabs = {
    state: <StateTree state={view.state} thread={thread} />,
    events: view.exists && <LiveEvents key={focus} threadId={threadId} view={view} focus={focus} />,
  };
  return (
    <Stage
      title={info ? nameOf(info) : isNew ? "New thread" : "Thread"}
      badge={info?.agent && <Badge>{info.agent}</Badge>}
      status={view.status}
      {...{ tools, display, scroller, dock, tabs }}
    >
      {((isNew && !view.exists) || hasNoAgent) && view.messages.length === 0 && (
        <Welcome chosen={agent} onChoose={chooseAgent} />
      )}
      {view.hasEarlier && (
        <Button className="earlier" onClick={showEarlier}>
          Show earlier messages
        </Button>
      )}
      <Actions value={actions}>
        <Transcript view={view} mode={mode} working={working} live={activity !== "idle"} />
      </Actions>
    </Stage>
  );
}
