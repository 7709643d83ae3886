import { trace } from "./stack.ts";

const maxDepth = 4;
const maxItems = 100;

/** Turns any value into text for a log. A string stays as it is. */
export function format(value: unknown): string {
  return typeof value === "string" ? value : inspect(value, 0);
}

function inspect(value: unknown, depth: number): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "function") return `[function ${value.name}]`;
  if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
  if (value instanceof Error) return trace(value);
  if (depth === maxDepth) return "...";
  if ("toJSON" in value && typeof value.toJSON === "function") return inspect(value.toJSON(), depth + 1);

  const show = (inner: unknown) => inspect(inner, depth + 1);
  if (Symbol.iterator in value && !("next" in value)) return `[${some(value as Iterable<unknown>, show)}]`;
  return `{${some(Object.entries(value), ([key, inner]) => `${key}: ${show(inner)}`)}}`;
}

function some<T>(items: Iterable<T>, show: (item: T) => string): string {
  const shown = [];
  for (const item of items) {
    if (shown.length === maxItems) return `${shown.join(", ")}, ...`;
    shown.push(show(item));
  }
  return shown.join(", ");
}
