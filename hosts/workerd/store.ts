// The store on Cloudflare: a Durable Object for each shard.
import type { HostStore } from "#core";
import type { Transaction } from "../shared/sql.js";
import type { BelljarStore } from "./durable-object.js";

export function durableStore(binding: object): HostStore {
  const namespace = binding as { getByName(name: string): BelljarStore };
  return {
    isDurable: true,
    async transact(json, migrations) {
      const transaction: Transaction = JSON.parse(json);
      return await namespace.getByName(transaction.shard).transact(transaction, migrations);
    },
    close() {},
  };
}
