import { now, startTimer } from "../loop.ts";

type Listener = (event: { type: "abort"; target: AbortSignal }) => void;

declare const DOMException: new (message: string, name: string) => Error;

/** For fetch, which blocks: when a signal will time out, and how to make it do so. */
export const deadlines = new WeakMap<AbortSignal, { at: number; expire(): void }>();

let fire: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal {
  aborted = false;
  reason: unknown;
  onabort: Listener | null = null;
  readonly #listeners = new Set<Listener>();

  static {
    fire = (signal, reason = new DOMException("the operation was aborted", "AbortError")) => {
      if (signal.aborted) return;
      signal.aborted = true;
      signal.reason = reason;
      for (const listener of [signal.onabort, ...signal.#listeners])
        listener?.({ type: "abort", target: signal });
    };
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    fire(signal, reason);
    return signal;
  }

  static timeout(milliseconds: number): AbortSignal {
    const signal = new AbortSignal();
    const expire = () => fire(signal, new DOMException("the operation timed out", "TimeoutError"));
    deadlines.set(signal, { at: now() + milliseconds, expire });
    startTimer(expire, milliseconds);
    return signal;
  }

  static any(sources: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) fire(signal, source.reason);
      source.addEventListener("abort", () => fire(signal, source.reason));
      const deadline = deadlines.get(source);
      if (deadline && deadline.at < (deadlines.get(signal)?.at ?? Number.POSITIVE_INFINITY)) {
        deadlines.set(signal, deadline);
      }
    }
    return signal;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  addEventListener(type: "abort", listener: Listener, _options?: unknown): void {
    if (type === "abort") this.#listeners.add(listener);
  }

  removeEventListener(_type: "abort", listener: Listener): void {
    this.#listeners.delete(listener);
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    fire(this.signal, reason);
  }
}
