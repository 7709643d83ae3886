import { Encoded } from "./encoded.ts";
import { PermanentError } from "./errors.ts";
import { writeText } from "./native.ts";

const maxDepth = 128;

/** Encodes a value as CBOR. As in JSON, toJSON is obeyed and undefined properties are left out. */
export function encode(value: unknown): Uint8Array {
  return value instanceof Encoded ? value.bytes : write(value, maxDepth);
}

/** Encodes a value that may be absent. */
export function encodeOptional(value: unknown): Uint8Array | undefined {
  return value === undefined ? undefined : encode(value);
}

/** Encodes one of the ABI's own messages, whose depth is the host's to judge. */
export function encodeFrame(frame: object): Uint8Array {
  return write(frame, Number.POSITIVE_INFINITY);
}

// The interpreter reads a variable faster than a property.
let bytes = new Uint8Array(0);
let buffer = bytes.buffer;
let room = 0;
let at = 0;

function write(value: unknown, depth: number): Uint8Array {
  // A getter or a toJSON can log, which encodes too.
  const outer = bytes;
  const outerAt = at;
  use(new Uint8Array(256));
  at = 0;
  try {
    item(value, depth);
    return new Uint8Array(buffer, 0, at);
  } finally {
    use(outer);
    at = outerAt;
  }
}

function use(next: Uint8Array<ArrayBuffer>): void {
  bytes = next;
  buffer = next.buffer;
  room = next.length;
}

function reserve(n: number): void {
  if (at + n <= room) return;
  const larger = new Uint8Array(Math.max(room * 2, at + n + 256));
  larger.set(bytes);
  use(larger);
}

/** Writes a major type, given in its top three bits, with its argument. */
function head(major: number, n: number): void {
  if (at + 9 > room) reserve(9);
  if (n < 24) {
    bytes[at++] = major | n;
  } else if (n < 0x100) {
    bytes[at++] = major | 24;
    bytes[at++] = n;
  } else if (n < 0x10000) {
    bytes[at++] = major | 25;
    bytes[at++] = n >> 8;
    bytes[at++] = n;
  } else if (n < 0x100000000) {
    bytes[at++] = major | 26;
    word(n);
  } else {
    bytes[at++] = major | 27;
    word(n / 0x100000000);
    word(n);
  }
}

function word(n: number): void {
  bytes[at++] = n >>> 24;
  bytes[at++] = n >>> 16;
  bytes[at++] = n >>> 8;
  bytes[at++] = n;
}

function item(value: unknown, depth: number): void {
  if (typeof value === "string") text(value);
  else if (typeof value === "number") number(value);
  else if (value === null || value === undefined) head(0xe0, 22);
  else if (typeof value === "object") object(value, depth);
  else if (typeof value === "boolean") head(0xe0, value ? 21 : 20);
  else if (typeof value === "bigint") bigint(value);
  else throw new PermanentError(`a ${typeof value} cannot be sent in a message`);
}

function text(value: string): void {
  // Guess that it is ASCII, and write it again if its length in bytes says otherwise.
  const start = at;
  const guess = value.length;
  head(0x60, guess);
  const length = writeText(buffer, at, room, value);
  if (length !== guess || at + length > room) {
    at = start;
    head(0x60, length);
    reserve(length);
    writeText(buffer, at, room, value);
  }
  at += length;
}

function number(value: number): void {
  if (Number.isSafeInteger(value) && (value !== 0 || 1 / value > 0)) {
    if (value >= 0) head(0, value);
    else head(0x20, -1 - value);
    return;
  }
  reserve(9);
  bytes[at] = 0xfb;
  new DataView(buffer).setFloat64(at + 1, value);
  at += 9;
}

function bigint(value: bigint): void {
  const negative = value < 0n;
  const major = negative ? 0x20 : 0;
  const n = negative ? -1n - value : value;
  if (n < 1n << 32n) {
    head(major, Number(n));
  } else if (n < 1n << 64n) {
    reserve(9);
    bytes[at] = major | 27;
    new DataView(buffer).setBigUint64(at + 1, n);
    at += 9;
  } else {
    const hex = n.toString(16);
    const pairs = (hex.length % 2 ? `0${hex}` : hex).match(/../g) ?? [];
    head(0xc0, negative ? 3 : 2);
    byteString(Uint8Array.from(pairs, (pair) => Number.parseInt(pair, 16)));
  }
}

function byteString(value: Uint8Array): void {
  head(0x40, value.length);
  append(value);
}

function append(value: Uint8Array): void {
  reserve(value.length);
  bytes.set(value, at);
  at += value.length;
}

function object(value: object, depth: number): void {
  if (Array.isArray(value)) list(value, inside(depth));
  else if (value.constructor === Object && !("toJSON" in value)) record(value, inside(depth));
  else if (value instanceof Uint8Array) byteString(value);
  else if (value instanceof Encoded) append(value.bytes);
  else if (value instanceof ArrayBuffer) byteString(new Uint8Array(value));
  else if (value instanceof Map) map(value, inside(depth));
  else if (value instanceof Set) list([...value], inside(depth));
  else if (ArrayBuffer.isView(value)) list(Array.from(value as Float64Array), inside(depth));
  else if (value instanceof Promise)
    throw new PermanentError("a promise cannot be sent in a message; await it");
  else if ("toJSON" in value && typeof value.toJSON === "function") item(value.toJSON(), inside(depth));
  else if (value instanceof Error)
    record({ ...value, name: value.name, message: value.message }, inside(depth));
  else record(value, inside(depth));
}

function inside(depth: number): number {
  if (depth > 0) return depth - 1;
  throw new PermanentError(`a value nests deeper than ${maxDepth} levels, or holds itself`);
}

function list(values: unknown[], depth: number): void {
  const { length } = values;
  head(0x80, length);
  for (let i = 0; i < length; i++) item(values[i], depth);
}

function map(entries: Map<unknown, unknown>, depth: number): void {
  head(0xa0, entries.size);
  for (const [key, value] of entries) {
    item(key, depth);
    item(value, depth);
  }
}

function record(fields: object, depth: number): void {
  const keys = Object.keys(fields);
  const values = Object.values(fields);
  const { length } = keys;
  let present = 0;
  for (let i = 0; i < length; i++) if (values[i] !== undefined) present++;
  head(0xa0, present);
  for (let i = 0; i < length; i++) {
    if (values[i] === undefined) continue;
    text(keys[i] as string);
    item(values[i], depth);
  }
}
