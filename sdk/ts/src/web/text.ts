import { concat } from "../decode.ts";
import { readText, utf8 } from "../native.ts";

export type BufferSource = ArrayBuffer | ArrayBufferView;

export function bytesOf(source: BufferSource): Uint8Array {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  throw new TypeError("expected an ArrayBuffer or a typed array");
}

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array<ArrayBuffer> {
    return utf8(String(text));
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = utf8(text);
    const fitting = bytes.subarray(0, wholeLength(bytes.subarray(0, target.length)));
    target.set(fitting);
    return { read: readText(fitting.buffer, 0, fitting.length).length, written: fitting.length };
  }
}

/** Decodes UTF-8, and no other encoding. */
export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #held = new Uint8Array(0);
  #started = false;

  constructor(label = "utf-8", options: { fatal?: boolean; ignoreBOM?: boolean } = {}) {
    if (!/^\s*utf-?8\s*$/i.test(label)) throw new RangeError(`only UTF-8 can be decoded, not "${label}"`);
    this.fatal = options.fatal ?? false;
    this.ignoreBOM = options.ignoreBOM ?? false;
  }

  decode(input: BufferSource = new Uint8Array(0), { stream = false } = {}): string {
    const bytes = this.#held.length > 0 ? concat([this.#held, bytesOf(input)]) : bytesOf(input);
    const length = stream ? wholeLength(bytes) : bytes.length;
    const text = readText(bytes.buffer, bytes.byteOffset, bytes.byteOffset + length).toWellFormed();
    const first = !this.#started;
    this.#held = bytes.slice(length);
    this.#started = stream && (this.#started || length > 0);

    if (this.fatal && text.includes("\uFFFD")) {
      const again = utf8(text);
      if (again.length !== length || again.some((byte, i) => byte !== bytes[i])) {
        throw new TypeError("the bytes are not valid UTF-8");
      }
    }
    return first && !this.ignoreBOM && text[0] === "\uFEFF" ? text.slice(1) : text;
  }
}

/** The length of UTF-8 without a last character that is cut short. */
function wholeLength(bytes: Uint8Array): number {
  for (let back = 1; back <= 3; back++) {
    const byte = bytes[bytes.length - back] ?? 0;
    if (byte >> 6 === 0b10) continue;
    const needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
    return needed > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}
