import { formatValues } from "./console-format";
import { formatTable } from "./console-table";
import { inspect } from "./inspect";
import { natives } from "./natives";

export function createConsole(): object {
  const counts = new Map<string, number>();
  const startTimes = new Map<string, number>();
  let indent = "";

  function write(render: () => string): void {
    if (natives.isOutputFull()) return;
    const text = render();
    natives.print(`${indent ? indent + text.replaceAll("\n", `\n${indent}`) : text}\n`);
  }

  function log(...values: unknown[]): void {
    write(() => formatValues(values));
  }

  function logTitled(title: string, values: unknown[]): void {
    write(() => (values.length > 0 ? `${title}: ${formatValues(values)}` : title));
  }

  function group(...label: unknown[]): void {
    if (label.length > 0) log(...label);
    indent += "  ";
  }

  function timeLog(label: unknown = "default", ...values: unknown[]): void {
    const start = startTimes.get(String(label));
    log("%s: %s", label, start === undefined ? "no such timer" : `${Date.now() - start}ms`, ...values);
  }

  return {
    log,
    info: log,
    warn: log,
    error: log,
    debug: log,
    group,
    groupCollapsed: group,
    timeLog,
    trace: (...values: unknown[]) => logTitled("Trace", values),
    dir: (value: unknown) => write(() => inspect(value)),
    table(data: unknown, columns?: unknown) {
      write(() => (typeof data === "object" && data ? formatTable(data, columns) : formatValues([data])));
    },
    assert(condition: unknown, ...values: unknown[]) {
      if (!condition) logTitled("Assertion failed", values);
    },
    groupEnd() {
      indent = indent.slice(2);
    },
    count(label: unknown = "default") {
      const count = (counts.get(String(label)) ?? 0) + 1;
      counts.set(String(label), count);
      logTitled(String(label), [count]);
    },
    countReset(label: unknown = "default") {
      counts.delete(String(label));
    },
    time(label: unknown = "default") {
      startTimes.set(String(label), Date.now());
    },
    timeEnd(label: unknown = "default") {
      timeLog(label);
      startTimes.delete(String(label));
    },
    clear() {
      // Output that is already printed stays, as when Node writes to a pipe.
    },
  };
}
