import assert from "node:assert/strict";

export function assertFailure(outcome, code, message) {
  assert.equal(outcome.errorDetails?.error, code, JSON.stringify(outcome).slice(0, 1000));
  assert.match(outcome.error, message);
  assert.ok(!("result" in outcome));
}
