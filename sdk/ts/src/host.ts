// The host calls that need no message.
import { format } from "./format.ts";
import { parse, type Schema } from "./schema.ts";
import { hostCall } from "./wire.ts";

type Level = "debug" | "info" | "warn" | "error";

/** Writes to the worker's log. Fields become text. */
export type Logger = Record<Level, (message: string, fields?: Record<string, unknown>) => void>;

export function logger(index?: number): Logger {
  const at =
    (level: Level): Logger[Level] =>
    (message, fields) => {
      const texts = fields && Object.fromEntries(Object.entries(fields).map(([k, v]) => [k, format(v)]));
      hostCall({ op: "log", index, level, message: format(message), fields: texts });
    };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

export const log: Logger = logger();

/**
 * Reads one key of the plugin's `config`, or all of it. A key that is not set is
 * undefined, which the schema sees too. It works at the top level of a module.
 */
export function config<T = unknown>(schema?: Schema<T>): T;
export function config<T = unknown>(key: string, schema?: Schema<T>): T;
export function config<T>(first?: string | Schema<T>, second?: Schema<T>): T {
  if (typeof first !== "string") return parse("the config", hostCall({ op: "config" }), first);
  return parse(`the config key "${first}"`, hostCall({ op: "config", key: first }), second);
}
