import { encodeOptional } from "./encode.ts";
import { PermanentError } from "./errors.ts";
import { duration } from "./wire.ts";

/** A message to dispatch. Durations are in milliseconds. */
export interface Message {
  type: string;
  body?: unknown;
  /** The host fills it in, and `correlation` too. It never deduplicates: see `unique`. */
  id?: string;
  correlation?: string;
  headers?: Record<string, string>;
  bus?: string;
  /** Overrides routing. An empty list means inline. */
  transports?: string[];
  delay?: number;
  /** The steps to run after this one, in order. */
  chain?: Message[];
  /** The hook, dispatched when this message or a step fails for good. */
  onFailure?: Message;
  /** Keeps the handler's result under this name, for later steps and the hook. */
  as?: string;
  /** Makes a repeat of the key, within `for`, store nothing. */
  unique?: { key: string; for: number };
}

/** Encodes bodies now, so that a later change to one does not alter the message. */
export function toWire(message: Message): object {
  const {
    type,
    body,
    id,
    correlation,
    headers,
    bus,
    transports,
    delay,
    chain,
    onFailure,
    as,
    unique,
    ...rest
  } = message;
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) {
    const hint = unknown === "on_failure" ? '; write "onFailure"' : "";
    throw new PermanentError(`a message has no key "${unknown}"${hint}`);
  }
  return {
    type,
    body: encodeOptional(body),
    id,
    correlation,
    headers: headers && { ...headers },
    bus,
    transports: transports?.slice(),
    delay: duration("delay", delay),
    chain: chain?.map(toWire),
    on_failure: onFailure && toWire(onFailure),
    as,
    unique: unique && { ...unique, for: duration("unique.for", unique.for) },
  };
}
