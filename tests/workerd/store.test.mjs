// Errors of a Durable Object that Cloudflare marks as `retryable`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startWorkerd } from "../support/workerd.mjs";
import { caller, jsonOf } from "./client.mjs";

test("the store is tried again only where a second try is harmless", async (t) => {
  const { url, stop } = await startWorkerd({}, { configs: ["tests/workerd/flaky-store.toml"] });
  t.after(stop);
  const failing = (at, fault, times) => jsonOf(caller(url).post("/", { at, fault, times }));
  const retryable = { retryable: true };

  assert.deepEqual(await failing("approve read", retryable, 3), { approval: 1, faults: 3, writes: 1 });
  for (const [at, fault, faults, writes] of [
    ["approve read", retryable, 4, 0],
    ["approve read", {}, 1, 0],
    ["approve read", { ...retryable, overloaded: true }, 1, 0],
    // A second try would find its own answer, and report that someone else had answered first.
    ["approve change", retryable, 1, 1],
  ]) {
    const { approval, ...counts } = await failing(at, fault, 99);
    assert.match(approval, /connection lost/);
    assert.deepEqual(counts, { faults, writes });
  }
});
