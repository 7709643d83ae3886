import { startTimer, stopTimer } from "../loop.ts";
import { AbortController, AbortSignal } from "./abort.ts";
import { console } from "./console.ts";
import { crypto } from "./crypto.ts";
import { fetch, Request, Response } from "./fetch.ts";
import { Headers } from "./headers.ts";
import { TextDecoder, TextEncoder } from "./text.ts";

declare function require(name: string): unknown;

function timer(repeat: boolean) {
  return <A extends unknown[]>(callback: (...args: A) => void, delay?: number, ...args: A): number =>
    startTimer(() => callback(...args), delay, repeat);
}

export const setTimeout = timer(false);
export const setInterval = timer(true);

/** Adds the web's APIs that the engine lacks. globals.d.ts declares them. */
export function installGlobals(): void {
  Object.assign(globalThis, {
    self: globalThis,
    AbortController,
    AbortSignal,
    Headers,
    Request,
    Response,
    TextDecoder,
    TextEncoder,
    clearInterval: stopTimer,
    clearTimeout: stopTimer,
    console,
    crypto,
    fetch,
    setInterval,
    setTimeout,
  });
  onFirstUse({
    URL: () => require("core-js-pure/stable/url"),
    URLSearchParams: () => require("core-js-pure/stable/url-search-params"),
  });
  onFirstUse({ structuredClone: () => require("core-js-pure/stable/structured-clone") });
}

/** Spares the instances that never use a group of globals the time it takes to load. */
function onFirstUse(group: Record<string, () => unknown>): void {
  const define = (name: string, value: unknown) =>
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  const loadAll = () => {
    // core-js looks for native ones first, which must not lead back here.
    for (const name of Object.keys(group)) define(name, undefined);
    for (const [name, load] of Object.entries(group)) define(name, load());
  };
  for (const name of Object.keys(group)) {
    Object.defineProperty(globalThis, name, {
      configurable: true,
      set: (value) => define(name, value),
      get() {
        loadAll();
        return Reflect.get(globalThis, name);
      },
    });
  }
}
