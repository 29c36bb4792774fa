// The tools of the soak's server.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");
const annotations = { readOnlyHint: true };
let tickets = 0;

export default {
  echo: { annotations, execute: (args) => args },
  rows: {
    annotations,
    execute: ({ n, count }) => Array.from({ length: count }, (_, id) => ({ id, n, name: `customer-${id}` })),
  },
  fail: { annotations, execute: ({ n }) => Promise.reject(new Error(`no order ${n}`)) },
  never: { annotations, execute: () => new Promise(() => {}) },
  save: { execute: (args) => args },
  refund: { execute: (args) => args },
  ticket: { annotations, execute: () => ++tickets },
  forbidden: { execute: () => "it ran" },
  residentBytes: { annotations, execute: () => process.memoryUsage.rss() },
  heapBytes: {
    annotations,
    execute() {
      collectGarbage();
      return process.memoryUsage().heapUsed;
    },
  },
};
