import { Encoded } from "./encoded.ts";
import { readText } from "./native.ts";

// Decoding runs none of the plugin's code, so one cursor serves. The interpreter
// reads a variable faster than a property.
const empty = new Uint8Array(0);
let bytes: Uint8Array = empty;
let buffer: ArrayBufferLike = empty.buffer;
let offset = 0;
let at = 0;

const indefinite = -1;
const stop = 0xff;

/** Decodes one CBOR value. Byte strings in it are views of the input. */
export function decode(input: Uint8Array): unknown {
  bytes = input;
  buffer = input.buffer;
  offset = input.byteOffset;
  at = 0;
  try {
    return item();
  } finally {
    bytes = empty;
    buffer = empty.buffer;
  }
}

function item(): unknown {
  const head = bytes[at++];
  if (head === undefined) throw malformed();
  if (head < 24) return head;
  if (head >= 0xe0) return simple(head);
  const start = at - 1;
  let n = head & 31;
  if (n >= 24) {
    n = argument(n);
    if (n > Number.MAX_SAFE_INTEGER - 1 && head < 0x40) {
      const exact = view(at - 8, 8).getBigUint64(0);
      return narrow(head < 0x20 ? exact : -1n - exact);
    }
  }
  if (head >= 0x60 && head < 0x80) {
    if (n === indefinite) return chunks().join("");
    const from = offset + take(n);
    return readText(buffer, from, from + n);
  }
  if (head < 0x20) return n;
  if (head < 0x40) return -1 - n;
  if (head < 0x60) return n === indefinite ? concat(chunks() as Uint8Array[]) : bytes.subarray(take(n), at);
  if (head < 0xa0) return n === indefinite ? chunks() : array(n);
  return head < 0xc0 ? map(n) : tagged(n, start);
}

function argument(info: number): number {
  if (info === 31) return indefinite;
  if (info > 27) throw malformed();
  let n = 0;
  for (let i = take(1 << (info - 24)); i < at; i++) n = n * 256 + (bytes[i] as number);
  return n;
}

/** Moves past n bytes, and returns where they start. */
function take(n: number): number {
  at += n;
  if (at > bytes.length) throw malformed();
  return at - n;
}

function view(start: number, length: number): DataView {
  return new DataView(buffer, offset + start, length);
}

function array(length: number): unknown[] {
  const items = [];
  for (let i = 0; i < length; i++) items[i] = item();
  return items;
}

function chunks(): unknown[] {
  const items = [];
  while (bytes[at] !== stop) items.push(item());
  at++;
  return items;
}

function map(length: number): object {
  const object: Record<string, unknown> = {};
  let entries: Map<unknown, unknown> | undefined;
  for (let i = 0; length === indefinite ? bytes[at] !== stop : i < length; i++) {
    const key = item();
    if (entries !== undefined || typeof key !== "string") {
      entries ??= new Map(Object.entries(object));
      entries.set(key, item());
    } else if (key === "__proto__") {
      Object.defineProperty(object, key, {
        value: item(),
        enumerable: true,
        writable: true,
        configurable: true,
      });
    } else {
      object[key] = item();
    }
  }
  if (length === indefinite) at++;
  return entries ?? object;
}

function tagged(tag: number, start: number): unknown {
  const content = item();
  if (tag === 0 && typeof content === "string") return new Date(content);
  if (tag === 1 && typeof content === "number") return new Date(Math.round(content * 1000));
  if ((tag === 2 || tag === 3) && content instanceof Uint8Array) {
    const n = BigInt(`0x0${Array.from(content, (byte) => byte.toString(16).padStart(2, "0")).join("")}`);
    return narrow(tag === 2 ? n : -1n - n);
  }
  return new Encoded(bytes.subarray(start, at));
}

function simple(head: number): unknown {
  switch (head) {
    case 0xf4:
      return false;
    case 0xf5:
      return true;
    case 0xf6:
      return null;
    case 0xfb:
      return view(take(8), 8).getFloat64(0);
    case 0xfa:
      return view(take(4), 4).getFloat32(0);
    case 0xf9:
      // The engine has this method, which is newer than our type library.
      return (view(take(2), 2) as DataView & { getFloat16(at: number): number }).getFloat16(0);
    case 0xf8:
      return new Encoded(bytes.subarray(take(1) - 1, at));
    case 0xf7:
      return undefined;
  }
  if (head > 0xfb) throw malformed();
  return new Encoded(bytes.subarray(at - 1, at));
}

function narrow(n: bigint): number | bigint {
  return Number.isSafeInteger(Number(n)) ? Number(n) : n;
}

export function concat(parts: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let filled = 0;
  for (const part of parts) {
    whole.set(part, filled);
    filled += part.length;
  }
  return whole;
}

function malformed(): Error {
  return new SyntaxError(`malformed CBOR at byte ${at}`);
}
