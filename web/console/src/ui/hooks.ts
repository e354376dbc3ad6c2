import { type RefObject, useCallback, useEffect, useLayoutEffect, useRef, useState } from "react";

/** The time, renewed every `ms` while `ticking`. */
export function useNow(ms: number, ticking = true): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setNow(Date.now()), ms);
    return () => clearInterval(timer);
  }, [ms, ticking]);
  return now;
}

/** A choice that this browser remembers. */
export function usePreference<Value extends string>(key: string, initial: Value) {
  const name = `runwire.${key}`;
  const [value, setValue] = useState(() => (localStorage.getItem(name) as Value | null) ?? initial);
  const choose = (chosen: Value) => {
    localStorage.setItem(name, chosen);
    setValue(chosen);
  };
  return [value, choose] as const;
}

/** Runs what the user asked for, and keeps whether it is under way and why it failed. */
export function useAttempt() {
  const [{ pending, error }, set] = useState<{ pending: boolean; error?: unknown }>({
    pending: false,
  });
  const attempt = useCallback(async (work: () => Promise<unknown>) => {
    set({ pending: true });
    try {
      await work();
      set({ pending: false });
      return true;
    } catch (error) {
      set({ pending: false, error });
      return false;
    }
  }, []);
  return { attempt, pending, error };
}

/** Keeps a scroller at its end as its content grows, unless the user has scrolled away. */
export function useFollowedEnd(atFirst = true) {
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(atFirst);
  const [away, setAway] = useState(false);
  const toEnd = useCallback(() => {
    following.current = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }, []);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    let top = element.scrollTop;
    element.onscroll = () => {
      // Growth alone moves the end away, so only scrolling up counts as leaving it.
      if (element.scrollHeight - element.scrollTop - element.clientHeight < 32)
        following.current = true;
      else if (element.scrollTop < top) following.current = false;
      top = element.scrollTop;
      setAway(!following.current);
    };
    const observer = new ResizeObserver(() => following.current && toEnd());
    observer.observe(element);
    observer.observe(element.firstElementChild);
    return () => observer.disconnect();
  }, [toEnd]);
  return { scroller, away, toEnd };
}

/** Gives what to call before content is added above, for the scroller to hold still as `top` changes. */
export function useHeldPlace(scroller: RefObject<HTMLElement | null>, top: unknown) {
  const fromEnd = useRef<number>(undefined);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new `top` means that it has come.
  useLayoutEffect(() => {
    const element = scroller.current;
    if (element && fromEnd.current) element.scrollTop = element.scrollHeight - fromEnd.current;
    fromEnd.current = undefined;
  }, [scroller, top]);
  return () => {
    const element = scroller.current;
    if (element) fromEnd.current = element.scrollHeight - element.scrollTop;
  };
}

/** A ref for an element, and that element's width. */
export function useWidth() {
  const [width, setWidth] = useState(0);
  const ref = useCallback((element: HTMLElement) => {
    setWidth(element.clientWidth);
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

/** A ref for a field that the user has just asked for. */
export const focus = (element: HTMLElement | null) => element?.focus();

/** What `load` gives: again whenever `load` changes, and every `everyMs` while the page is seen. */
export function useLoaded<Data>(load: () => Promise<Data>, everyMs?: number) {
  const [result, setResult] = useState<{ data?: Data; error?: unknown }>({});
  const newest = useRef(0);
  const reload = useCallback(async () => {
    const turn = ++newest.current;
    const fresh = await load().then(
      (data) => ({ data, error: undefined }),
      (error) => ({ error }),
    );
    if (turn === newest.current) setResult((old) => ({ ...old, ...fresh }));
  }, [load]);
  useEffect(() => {
    let timer: number | undefined;
    let over = false;
    const poll = async () => {
      if (timer === undefined || !document.hidden) await reload();
      if (everyMs && !over) timer = window.setTimeout(poll, everyMs);
    };
    void poll();
    return () => {
      over = true;
      clearTimeout(timer);
    };
  }, [reload, everyMs]);
  return { ...result, reload };
}
