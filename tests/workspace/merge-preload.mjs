// Wraps the SQLite driver. At the moment of a merge that is in KILL_AT, it sends SIGNAL to its own process.
import { writeSync } from "node:fs";
import Sqlite from "libsql";
import { stepOf } from "./merge-steps.mjs";

const { prepare, exec } = Sqlite.prototype;
let [written, moment] = [[], process.env.KILL_AT];

function reach(side, found) {
  if (`${side} the ${found?.step}` !== moment) return;
  moment = undefined;
  writeSync(1, "signalled\n");
  process.kill(process.pid, process.env.SIGNAL);
}

Sqlite.prototype.prepare = function (sql) {
  const statement = prepare.call(this, sql);
  return {
    all(values) {
      if (sql.startsWith("INSERT")) written.push(values);
      return statement.all(values);
    },
  };
};

Sqlite.prototype.exec = function (sql) {
  if (sql !== "COMMIT") return exec.call(this, sql);
  const found = stepOf(written);
  if (written.length === 0 && !moment) writeSync(1, "a change was refused\n");
  if (found?.id) writeSync(1, `job ${found.id}\n`);
  written = [];
  reach("before", found);
  exec.call(this, sql);
  reach("after", found);
};
