// A Durable Object that reports both sides of each step to REFEREE, and goes on only when that answers.
// An answer with text makes the store fail there.
import { BelljarStore } from "../../dist/workerd-server.js";

/** From a transaction's values, `findStep` gives `{ step }` with what else the referee should hear, or nothing. */
export const refereedStore = (findStep) =>
  class extends BelljarStore {
    async #reach(side, found) {
      if (!found) return;
      const body = JSON.stringify({ ...found, moment: `${side} the ${found.step}` });
      const fault = await (await fetch(this.env.REFEREE, { method: "POST", body })).text();
      if (fault) throw new Error(fault);
    }

    async transact(transaction, migrations) {
      const found = findStep(transaction.statements.map(([, values]) => values));
      await this.#reach("before", found);
      const rows = await super.transact(transaction, migrations);
      await this.#reach("after", found);
      return rows;
    }
  };
