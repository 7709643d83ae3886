// The event loop. It turns only during a call from the host.
import { runJobs, sleep } from "./native.ts";

declare const performance: { now(): number };

interface Timer {
  due: number;
  every: number | undefined;
  callback: () => void;
}

const timers = new Map<number, Timer>();
let lastTimer = 0;

/** The rejected promises that nothing has caught so far, with their reasons. */
export const rejections = new Map<unknown, unknown>();

// Under a test's clock a sleep takes no time, yet timers must fire in order.
let skipped = 0;

export const now = (): number => performance.now() + skipped;

export function startTimer(callback: () => void, delay: number | undefined, repeat = false): number {
  const wait = Math.min(Math.max(Number(delay) || 0, 0), 2 ** 31);
  timers.set(++lastTimer, { due: now() + wait, every: repeat ? wait : undefined, callback });
  return lastTimer;
}

export function stopTimer(id: number | undefined): void {
  timers.delete(id as number);
}

/**
 * Runs work until its promise settles. It throws what would end a Node process: an error
 * from a timer, or a rejection that nothing caught. Timers left over are dropped, so that
 * one message's work never runs in another's call.
 */
export function drive(work: () => unknown): void {
  try {
    const pending = work();
    let done = !(pending instanceof Promise);
    if (pending instanceof Promise) {
      pending.finally(() => {
        done = true;
      });
    }
    for (;;) {
      runJobs();
      if (rejections.size > 0) throw rejections.values().next().value;
      if (done) return;
      fireNextTimer();
    }
  } finally {
    timers.clear();
    runJobs();
    rejections.clear();
  }
}

function fireNextTimer(): void {
  let next: [number, Timer] | undefined;
  for (const entry of timers) if (!next || entry[1].due < next[1].due) next = entry;
  if (!next) throw new Error("a promise was awaited that nothing is left to settle");

  const [id, timer] = next;
  const wait = timer.due - now();
  if (wait > 0) sleep(wait);
  skipped += Math.max(timer.due - now(), 0);
  if (timer.every === undefined) timers.delete(id);
  else timer.due = now() + timer.every;
  timer.callback();
}
