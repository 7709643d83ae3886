/**
 * Written by tools/bundle.js. `rows` has a row for each line of the bundle, and a row
 * has "column,file,line" wherever the place in the source changes. The SDK has no places.
 */
declare function __positions(): { files: string[]; rows: string };

let positions: { files: string[]; rows: string[] } | undefined;

function locate(line: number, column: number): string | undefined {
  positions ??= { files: __positions().files, rows: __positions().rows.split(";") };
  const places = (positions.rows[line - 1] ?? "").split(" ").map((place) => place.split(","));
  const [, file, sourceLine] = places.findLast(([from]) => Number(from) < column) ?? places[0] ?? [];
  return file ? `${positions.files[Number(file)]}:${sourceLine}` : undefined;
}

function frames(error: Error): string[] {
  const all = String(error.stack ?? "").matchAll(/at (?:(.*) \()?<plugin>:(\d+):(\d+)/g);
  return Array.from(all).flatMap(([, name, line, column]) => {
    const place = locate(Number(line), Number(column));
    return place ? `    at ${name || "<anonymous>"} (${place})` : [];
  });
}

/** Lists an error and the errors that caused it, outermost first. */
export function causes(error: unknown): Error[] {
  const chain: Error[] = [];
  for (let e = error; e instanceof Error && !chain.includes(e); e = e.cause) chain.push(e);
  return chain;
}

/** Prints an error and its causes, with stacks that name the author's files and lines. */
export function trace(error: Error): string {
  return causes(error)
    .map((e) => [`${e.name}: ${e.message}`, ...frames(e)].join("\n"))
    .join("\ncaused by ");
}

// The SDK's own frames would use up the default of ten.
Object.assign(Error, { stackTraceLimit: 32 });
