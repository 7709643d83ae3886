import { format } from "../format.ts";
import { log } from "../host.ts";

function line([first, ...rest]: unknown[]): string {
  const filled =
    typeof first === "string" && rest.length > 0
      ? first.replace(/%[sdifoOjc%]/g, (verb) => {
          if (verb === "%%") return "%";
          if (rest.length === 0) return verb;
          const value = rest.shift();
          return verb === "%c" ? "" : format(value);
        })
      : first;
  return [filled, ...rest].map(format).join(" ");
}

function printer(write: (message: string) => void) {
  return (...values: unknown[]): void => write(values.length > 0 ? line(values) : "");
}

export const console = {
  debug: printer(log.debug),
  trace: printer(log.debug),
  log: printer(log.info),
  info: printer(log.info),
  dir: printer(log.info),
  table: printer(log.info),
  warn: printer(log.warn),
  error: printer(log.error),
  assert(condition: unknown, ...values: unknown[]): void {
    if (!condition) log.error(line(["assertion failed", ...values]));
  },
};
