// The real server, with two additions. Its store reports each moment of a merge to REFEREE, and goes on when that
// answers; an answer with text makes it fail there. /operator calls the library's `workspace` on the same store.
import { createBelljar } from "../../dist/workerd.js";
import server, { BelljarStore as Store } from "../../dist/workerd-server.js";
import { stepOf } from "./merge-steps.mjs";

export class BelljarStore extends Store {
  async #reach(side, found) {
    if (!found) return;
    const body = JSON.stringify({ id: found.id, moment: `${side} the ${found.step}` });
    const fault = await (await fetch(this.env.REFEREE, { method: "POST", body })).text();
    if (fault) throw new Error(fault);
  }

  async transact(transaction, migrations) {
    const found = stepOf(transaction.statements.map(([, values]) => values));
    await this.#reach("before", found);
    const rows = await super.transact(transaction, migrations);
    await this.#reach("after", found);
    return rows;
  }
}

let operator;

export default {
  async fetch(request, env, context) {
    if (new URL(request.url).pathname !== "/operator") return server.fetch(request, env, context);
    operator ??= await createBelljar({ workspace: true, store: env.STORE });
    const [method, ...args] = await request.json();
    return Response.json(await operator.workspace[method](...args));
  },
};
