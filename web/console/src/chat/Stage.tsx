import { PanelRight, X } from "lucide-react";
import { type ReactNode, type Ref, useCallback, useState } from "react";
import { MODES, type Mode } from "../blocks/Transcript";
import { Bar } from "../shell/Page";
import { Choice, IconButton } from "../ui/controls";
import { usePreference } from "../ui/hooks";

const TABS = { state: "State", events: "Events" };
type Tab = keyof typeof TABS;

/** Below this the panel covers the thread, so it never opens by itself. */
const PANEL_FITS_PX = 1100;

/** The display mode and the side panel, which follows the mode until the user says otherwise. */
export function useDisplay() {
  const [mode, rememberMode] = usePreference<Mode>("mode", "steps");
  const [panel, setPanel] = useState<{ open?: boolean; tab?: Tab; focus?: number }>({});
  const detailed = mode === "detail";
  const {
    open = detailed && innerWidth > PANEL_FITS_PX,
    tab = detailed ? "events" : "state",
    focus,
  } = panel;
  const setMode = (chosen: Mode) => {
    rememberMode(chosen);
    if (chosen === "detail") setPanel({});
  };
  const showEvent = useCallback(
    (focus: number) => setPanel({ open: true, tab: "events", focus }),
    [],
  );
  return { mode, setMode, open, tab, focus, setPanel, showEvent };
}

interface Props {
  title: string;
  badge: ReactNode;
  tools: ReactNode;
  status?: string;
  display: ReturnType<typeof useDisplay>;
  scroller: Ref<HTMLDivElement>;
  dock: ReactNode;
  tabs: Record<Tab, ReactNode>;
  children: ReactNode;
}

/** The layout of a thread, live or replayed. */
export function Stage({
  title,
  badge,
  tools,
  status,
  display,
  scroller,
  dock,
  tabs,
  children,
}: Props) {
  const { mode, setMode, open, tab, setPanel } = display;
  const toggle = () => setPanel({ open: !open });
  return (
    <main className="page" data-status={status}>
      <Bar title={title} beside={badge}>
        {tools}
        <div className="view-tools row">
          <Choice label="Display" options={MODES} value={mode} onChange={setMode} />
          <IconButton
            icon={PanelRight}
            label="State and events"
            aria-pressed={open}
            onClick={toggle}
          />
        </div>
      </Bar>
      <div className="split">
        <div className="conversation">
          <div className="scroller" ref={scroller}>
            <div className="column">{children}</div>
          </div>
          <div className="dock column stack">{dock}</div>
        </div>
        {open && (
          <aside className="panel" aria-label="Side panel">
            <header className="row">
              <Choice
                label="Panel"
                options={TABS}
                value={tab}
                onChange={(tab) => setPanel({ open, tab })}
              />
              <span className="grow" />
              <IconButton icon={X} label="Close the panel" onClick={toggle} />
            </header>
            {tabs[tab]}
          </aside>
        )}
      </div>
    </main>
  );
}
