// The store on Node: one SQLite file, opened on first need.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { HostStore } from "#core";
import { once } from "../shared/once.js";
import { type Database, migrate, transact } from "../shared/sql.js";

/** How long to wait for another process that shares the folder. */
const BUSY_TIMEOUT_MS = 5_000;

async function configure(database: Database): Promise<void> {
  for (const end = Date.now() + BUSY_TIMEOUT_MS; ; await sleep(10)) {
    try {
      return database.script(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA journal_mode = WAL`);
    } catch (error) {
      // When two processes turn a new file to WAL at once, SQLite fails one of them without waiting.
      if (Object(error).code !== "SQLITE_BUSY" || Date.now() > end) throw error;
    }
  }
}

/** Without a folder, the data lives in memory. */
export function sqliteStore(folder: string | undefined): HostStore {
  let known: string[] = [];
  let close = () => {};
  const open = once(async (): Promise<Database> => {
    const { default: Sqlite } = await import("libsql");
    if (folder !== undefined) await mkdir(folder, { recursive: true, mode: 0o700 });
    const sqlite = new Sqlite(folder === undefined ? ":memory:" : join(folder, "belljar.sqlite"));
    close = () => sqlite.close();
    const prepared = new Map<string, ReturnType<typeof sqlite.prepare>>();
    const database: Database = {
      script: (sql) => sqlite.exec(sql),
      rows(sql, values) {
        const statement = prepared.get(sql) ?? sqlite.prepare(sql);
        prepared.set(sql, statement);
        return statement.all(values);
      },
      atomically(work, durability) {
        // A read is one statement, and so needs no lock.
        if (durability === "readOnly") return work();
        sqlite.exec(`PRAGMA synchronous = ${durability === "relaxed" ? "NORMAL" : "FULL"}`);
        return sqlite.transaction(work).immediate();
      },
    };
    try {
      await configure(database);
      migrate(database, known);
    } catch (error) {
      // The next use opens it again.
      sqlite.close();
      throw error;
    }
    return database;
  });
  return {
    isDurable: folder !== undefined,
    async transact(transaction, migrations) {
      known = migrations;
      return JSON.stringify(transact(await open(), JSON.parse(transaction)));
    },
    close: () => close(),
  };
}
