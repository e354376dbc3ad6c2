/** A value that tells its listeners when it is replaced, as `useSyncExternalStore` wants. */
export class Value<Snapshot> {
  readonly #listeners = new Set<{ listener: () => void }>();
  #release?: () => void;

  /** `hold` is called for the first listener, and what it returns after the last one leaves. */
  constructor(
    private snapshot: Snapshot,
    private readonly hold?: () => () => void,
  ) {}

  readonly get = (): Snapshot => this.snapshot;

  readonly subscribe = (listener: () => void): (() => void) => {
    const entry = { listener };
    this.#listeners.add(entry);
    if (this.#listeners.size === 1) this.#release = this.hold?.();
    return () => {
      if (this.#listeners.delete(entry) && !this.#listeners.size) this.#release?.();
    };
  };

  set(snapshot: Snapshot): void {
    if (snapshot === this.snapshot) return;
    this.snapshot = snapshot;
    for (const { listener } of [...this.#listeners]) listener();
  }
}

export type Store<Snapshot> = Pick<Value<Snapshot>, "get" | "subscribe">;

/** Give `old` if it holds the same JSON as `fresh`, so that nothing renders again for it. */
export function keep<Item>(old: Item | undefined, fresh: Item): Item {
  return old !== undefined && JSON.stringify(old) === JSON.stringify(fresh) ? old : fresh;
}
