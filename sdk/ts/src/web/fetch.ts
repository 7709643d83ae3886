import { HandlerError } from "../errors.ts";
import { now } from "../loop.ts";
import { utf8 } from "../native.ts";
import { hostCall } from "../wire.ts";
import { AbortSignal, deadlines } from "./abort.ts";
import { Headers, type HeadersInit } from "./headers.ts";
import { type BufferSource, bytesOf, TextDecoder } from "./text.ts";
import type { URL, URLSearchParams } from "./url.ts";

export type BodyInit = string | BufferSource | URLSearchParams;

export interface RequestInit {
  method?: string | undefined;
  headers?: HeadersInit | undefined;
  body?: BodyInit | null | undefined;
  signal?: AbortSignal | null | undefined;
}

export interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

const contents = new WeakMap<Body, Uint8Array>();

/** Unlike the standard's, a body is held whole and can be read more than once. */
class Body {
  readonly headers: Headers;
  bodyUsed = false;

  constructor(body: BodyInit | null | undefined, headers: HeadersInit | undefined) {
    this.headers = new Headers(headers);
    if (body === null || body === undefined) return;
    if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) {
      contents.set(this, bytesOf(body).slice());
      return;
    }
    const form = Object.prototype.toString.call(body) === "[object URLSearchParams]";
    if (!form && typeof body !== "string") {
      throw new TypeError(
        "a body must be a string, bytes or URLSearchParams; use JSON.stringify for an object",
      );
    }
    contents.set(this, utf8(String(body)));
    if (!this.headers.has("content-type")) {
      this.headers.set(
        "content-type",
        `${form ? "application/x-www-form-urlencoded" : "text/plain"};charset=UTF-8`,
      );
    }
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    this.bodyUsed = true;
    return contents.get(this)?.slice() ?? new Uint8Array(0);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    this.bodyUsed = true;
    return new TextDecoder().decode(contents.get(this));
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}

export class Request extends Body {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal;

  constructor(input: string | URL | Request, init: RequestInit = {}) {
    const base = input instanceof Request ? input : undefined;
    super(init.body ?? (base && contents.get(base)), init.headers ?? base?.headers);
    this.url = base?.url ?? String(input);
    this.method = (init.method ?? base?.method ?? "GET").toUpperCase();
    this.signal = init.signal ?? base?.signal ?? new AbortSignal();
  }

  clone(): Request {
    return new Request(this);
  }
}

export class Response extends Body {
  readonly status: number;
  readonly statusText: string;
  readonly ok: boolean;
  /** The address that was asked for, before any redirect. */
  readonly url: string = "";

  constructor(body?: BodyInit | null, { status = 200, statusText = "", headers }: ResponseInit = {}) {
    super(body, headers);
    this.status = status;
    this.statusText = statusText;
    this.ok = status >= 200 && status < 300;
  }

  static json(value: unknown, init: ResponseInit = {}): Response {
    const headers = new Headers(init.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...init, headers });
  }

  clone(): Response {
    return Object.assign(new Response(contents.get(this), this), { url: this.url });
  }
}

/** The host's refusal, such as an origin that is not in `allow.http`, is a HandlerError. */
export async function fetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const { url, method, signal } = request;
  signal.throwIfAborted();
  const deadline = deadlines.get(signal);
  try {
    const { status, headers, body } = hostCall<{
      status: number;
      headers: Record<string, string[]>;
      body: Uint8Array;
    }>({
      op: "http",
      url,
      method,
      headers: Object.fromEntries(Array.from(request.headers, ([name, value]) => [name, [value]])),
      body: contents.get(request),
      timeout: deadline && Math.max(Math.ceil(deadline.at - now()), 1),
    });
    const pairs = Object.entries(headers).flatMap(([name, values]) => values.map((value) => [name, value]));
    return Object.assign(new Response(body, { status, headers: pairs }), { url });
  } catch (error) {
    if (error instanceof HandlerError && error.code === "timeout") deadline?.expire();
    signal.throwIfAborted();
    throw error;
  }
}
