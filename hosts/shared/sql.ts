// Runs the core's transactions on a SQLite database, bringing it up to date first.

export type SqlValue = string | number | null;

export interface Transaction {
  shard: string;
  creates: boolean;
  statements: [sql: string, values: SqlValue[]][];
  keepUntil: number | null;
}

export interface Database {
  /** Runs any number of statements. */
  script(sql: string): void;
  rows(sql: string, values: SqlValue[]): unknown[];
  atomically<T>(work: () => T): T;
}

/** Durable Objects don't allow `PRAGMA user_version`, so a table holds the version. */
export function migrate(database: Database, migrations: string[]): void {
  database.atomically(() => {
    database.script("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)");
    const applied = database.rows("SELECT version FROM migrations", []).length;
    if (applied > migrations.length) throw new Error("its data is from a newer belljar: upgrade this one");
    for (let version = applied + 1; version <= migrations.length; version++) {
      database.script(migrations[version - 1]);
      database.rows("INSERT INTO migrations (version) VALUES (?)", [version]);
    }
  });
}

/** The rows of the last statement. */
export function transact(database: Database, { statements }: Transaction): unknown[] {
  return database.atomically(() => statements.map(([sql, values]) => database.rows(sql, values)).at(-1) ?? []);
}
