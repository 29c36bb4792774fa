// docs/team.md, from start to end. One replica starts by the page's commands, and one by the Dockerfile's.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { blockAt, filledIn } from "../docs/blocks.mjs";
import { commandsOf, project } from "../docs/project.mjs";
import { guardedServer } from "../gateway/oauth-mock.mjs";
import { assertFailure } from "../support/jars.mjs";
import { inCheckout } from "../support/paths.mjs";
import { sql } from "../support/postgres.mjs";
import { listening, startNode } from "../support/processes.mjs";
import { model, person } from "../support/refund-shop.mjs";
import { eventually, jsonOf } from "../workerd/client.mjs";
import { startIssuer } from "../workerd/issuer.mjs";
import { readiness } from "./stories.mjs";

const SECRETS = { BELLJAR_SECRET: "the first of two secrets", BELLJAR_APPROVER_TOKEN: "the-second" };
const PING = { code: "return codemode.shop.ping()" };

/** The arguments that the image gives to Node. */
function imageArguments(values) {
  const lines = filledIn(readFileSync(inCheckout("examples/team/Dockerfile"), "utf8"), values);
  return ["ENTRYPOINT", "CMD"].flatMap((word) => JSON.parse(lines.match(`\n${word} (.*)`)[1])).slice(1);
}

/** As a browser behind a proxy that signs people in. */
async function follow(link, token) {
  const { origin } = new URL(link);
  for (let [url, cookie] = [link, ""]; ; ) {
    const headers = url.startsWith(origin) ? { authorization: `Bearer ${token}`, cookie } : {};
    const response = await fetch(url, { headers, redirect: "manual" });
    if (!response.headers.has("location")) return assert.equal(response.status, 200, await response.text());
    [url, cookie] = [response.headers.get("location"), response.headers.getSetCookie()[0]?.split(";")[0] ?? cookie];
  }
}

export async function followTeamGuide(t, state) {
  const [issuer, shop] = await Promise.all([startIssuer(), guardedServer(t)]);
  const config = filledIn(blockAt("docs/team.md: 1. Write the config"), {
    "https://login.example": issuer.url,
    "https://shop.example": shop.origin,
  });
  const { cwd, shell, serve, write } = project({ "team.json": config });
  const commands = filledIn(blockAt("docs/team.md: 2. Start the replicas"), {
    "postgres://belljar:PASSWORD@db.example/belljar": state,
    FIRST_SECRET: `"${SECRETS.BELLJAR_SECRET}"`,
    SECOND_SECRET: SECRETS.BELLJAR_APPROVER_TOKEN,
    "0.0.0.0": "127.0.0.1",
  });
  const args = imageArguments({ "0.0.0.0": "127.0.0.1", "/etc/belljar/": "", "/var/log/belljar/": "second-" });
  const image = startNode([...args, "--port", "0"], { cwd, env: { ...SECRETS, BELLJAR_STATE: state } });
  t.after(() => image.stop("SIGKILL"));
  const [first, { url: second }] = await Promise.all([serve(t, { command: commands.trim() }), listening(image)]);
  assert.deepEqual([await readiness({ url: first }), await readiness({ url: second })], [200, 200]);

  const [ann, boss] = await Promise.all(
    [{ sub: "ann" }, { sub: "boss", scope: "belljar:admin" }].map((it) => issuer.sign(it)),
  );
  const [link] = (await model(first, ann).run(PING)).error.match(/http:\S+\w/);
  await follow(link, ann);
  const { paused } = await model(second, ann).run(PING);

  const [list] = commandsOf(1, blockAt("docs/team.md: 4. Choose who approves"));
  const command = filledIn(list.command, { $ADMIN_JWT: boss, "https://belljar.example": new URL(first).origin });
  assert.deepEqual(
    JSON.parse(await shell({ command })).runs.map(({ runId }) => runId),
    [paused.runId],
  );
  assert.equal((await jsonOf(person(first, boss).answer(paused))).result, "pong");
  // The second replica holds the run, and the first can read its outcome before the record is written.
  const done = await eventually("the write's record", () => {
    const audit = ["audit.jsonl", "second-audit.jsonl"].map((name) => readFileSync(join(cwd, name), "utf8")).join("");
    const lines = audit.split("\n").filter(Boolean);
    const ok = lines.map((line) => JSON.parse(line)).filter(({ status }) => status === "ok");
    return ok.length > 0 && ok;
  });
  assert.deepEqual(
    done.map(({ caller, tool, approver }) => [caller, tool, approver]),
    [["ann", "shop.ping", "boss"]],
  );
  assert.deepEqual(await sql(state, "SELECT key FROM belljar_records WHERE value LIKE '%hush-%'"), []);

  const sessions = shop.sessions.size;
  write("team.json", JSON.stringify({ ...JSON.parse(config), deny: ["shop.ping"] }));
  image.child.kill("SIGHUP");
  await image.stderr.until(/the config is reloaded\n/);
  assertFailure(await model(second, ann).run(PING), "permission_denied", /shop\.ping/);
  assert.equal(shop.sessions.size, sessions, "her session outlasts the reload");
  assert.match(readFileSync(join(cwd, "second-audit.jsonl"), "utf8"), /"decision":"denied"/);
  assert.equal((await image.stop()).code, 0);
}
