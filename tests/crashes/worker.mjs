// The server, with a store that reports each moment of a run to REFEREE, and goes on only when that answers.
// An answer with text makes the store fail there.
import server, { BelljarStore as Store } from "../../dist/workerd-server.js";
import { newStep } from "./steps.mjs";

export class BelljarStore extends Store {
  async #reach(side, found) {
    if (!found) return;
    const body = JSON.stringify({ runId: found.runId, moment: `${side} the ${found.step}` });
    const fault = await (await fetch(this.env.REFEREE, { method: "POST", body })).text();
    if (fault) throw new Error(fault);
  }

  async transact(transaction, migrations) {
    const found = newStep(transaction.statements.map(([, values]) => values));
    await this.#reach("before", found);
    const rows = await super.transact(transaction, migrations);
    await this.#reach("after", found);
    return rows;
  }
}

export default server;
