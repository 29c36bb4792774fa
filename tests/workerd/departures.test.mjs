// Clients that go away while their answer is streamed. `wrangler dev` would hide that.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Miniflare } from "miniflare";
import { serverOptions } from "../support/miniflare.mjs";
import { person, refundShop, TOKENS } from "../support/refund-shop.mjs";
import { REFUNDED, refunds } from "../support/refunds.mjs";
import { eventually, jsonOf } from "./client.mjs";
import { connect, ERAS } from "./eras.mjs";

/** workerd notices that a client has gone only when it next writes to it, which each call's progress makes it do. */
const reading = (times, order) => ({
  code: `for (let i = 0; i < ${times}; i++) {
      await codemode.shop.stock();
      await new Promise((go) => setTimeout(go, 100));
    }
    await codemode.shop.restock({ order: "${order}" });`,
});

test("clients that leave workerd", async (t) => {
  const shop = await refundShop(t);
  const worker = new Miniflare(await serverOptions({ ...TOKENS, BELLJAR_CONFIG: shop.config }));
  t.after(() => worker.dispose());
  const url = await worker.ready;
  const listed = (what, matches) => eventually(what, async () => (await person(url).list()).find(matches));

  await t.test("a legacy client's open form becomes a pause", async (t) => {
    const { run, close } = await connect(t, url, ERAS.legacy, () => new Promise(() => close()));
    await assert.rejects(run(refunds("shop.").javascript("left")), /closed/i);
    const { paused } = await listed("the pause", ({ paused }) => paused);
    assert.deepEqual(await jsonOf(person(url).answer(paused)), REFUNDED);
    assert.equal(shop.writesFor("left").length, 1);
  });

  await t.test("a legacy client's run goes on to its end", async (t) => {
    const { run, close } = await connect(t, url, ERAS.legacy);
    await assert.rejects(run(reading(10, "legacy"), { onprogress: close }), /closed/i);
    await listed("the ending", ({ status, callCount }) => status === "succeeded" && callCount === 11);
    assert.equal(shop.writesFor("legacy").length, 1);
  });

  await t.test("a modern client's run is cancelled", async (t) => {
    const { run, close } = await connect(t, url, ERAS.modern);
    await assert.rejects(run(reading(200, "modern"), { onprogress: close }), /closed/i);
    await listed("the cancellation", ({ error }) => error === "cancelled");
    assert.deepEqual(shop.writesFor("modern"), []);
  });
});
