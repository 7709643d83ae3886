// The globals that a plugin has beyond the language's own.
import type * as abort from "./abort.ts";
import type * as http from "./fetch.ts";
import type * as headers from "./headers.ts";
import type * as install from "./install.ts";
import type * as text from "./text.ts";
import type * as url from "./url.ts";

declare global {
  type AbortController = abort.AbortController;
  var AbortController: typeof abort.AbortController;
  type AbortSignal = abort.AbortSignal;
  var AbortSignal: typeof abort.AbortSignal;
  type Request = http.Request;
  var Request: typeof http.Request;
  type Response = http.Response;
  var Response: typeof http.Response;
  type Headers = headers.Headers;
  var Headers: typeof headers.Headers;
  type TextDecoder = text.TextDecoder;
  var TextDecoder: typeof text.TextDecoder;
  type TextEncoder = text.TextEncoder;
  var TextEncoder: typeof text.TextEncoder;
  type URL = url.URL;
  var URL: typeof url.URL;
  type URLSearchParams = url.URLSearchParams;
  var URLSearchParams: typeof url.URLSearchParams;

  type BodyInit = http.BodyInit;
  type HeadersInit = headers.HeadersInit;
  type RequestInit = http.RequestInit;
  type ResponseInit = http.ResponseInit;

  var console: typeof import("./console.ts").console;
  var crypto: typeof import("./crypto.ts").crypto;
  var fetch: typeof http.fetch;
  var performance: { now(): number };
  var setInterval: typeof install.setInterval;
  var setTimeout: typeof install.setTimeout;

  function atob(base64: string): string;
  function btoa(text: string): string;
  function clearInterval(id: number | undefined): void;
  function clearTimeout(id: number | undefined): void;
  function queueMicrotask(callback: () => void): void;
  function structuredClone<T>(value: T): T;
}
