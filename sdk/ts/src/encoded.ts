/**
 * One CBOR value, as its bytes. It is sent on untouched. A tag or a simple value
 * that JavaScript has no type for is decoded as one of these.
 */
export class Encoded {
  constructor(readonly bytes: Uint8Array) {}
}

/** Makes a number go out as a float. A whole number otherwise goes out as an integer. */
export function float(value: number): Encoded {
  const view = new DataView(new ArrayBuffer(9));
  view.setUint8(0, 0xfb);
  view.setFloat64(1, value);
  return new Encoded(new Uint8Array(view.buffer));
}
