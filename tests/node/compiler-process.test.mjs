// The compiler's process: what it is given, and when it ends.
import assert from "node:assert/strict";
import { subscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openJar } from "../support/jars.mjs";
import { startNode } from "../support/processes.mjs";
import { RECURSIVE_GENERIC, withMain } from "../support/programs.mjs";

const children = [];
subscribe("child_process", ({ process }) => children.push(process));

const printing = (text) => withMain(`print("${text}");`);

test("it outlasts a Ctrl+C, is replaced when it is killed, and ends with its jar", async (t) => {
  const jar = await openJar(t, {});
  const prints = async (text) => assert.equal((await jar.execute({ code: printing(text) })).stdout.trim(), text);
  await prints("first");
  const first = children.at(-1);
  first.kill("SIGINT");
  await prints("second");
  assert.equal(children.at(-1), first);

  first.ref();
  first.kill("SIGKILL");
  await once(first, "exit");
  await prints("third");
  const second = children.at(-1);
  second.ref();
  await Promise.all([once(second, "exit"), jar.close()]);
});

test("it ends in the middle of a compile when its parent is killed", async (t) => {
  // The compiler shares its parent's output here, so the pipe closes only when both have ended.
  const script = `import childProcess from "node:child_process";
    import { createBelljar } from "belljar";
    const { spawn } = childProcess;
    childProcess.spawn = (command, args, options) => {
      console.log("variables:", Object.keys(options.env).join());
      return spawn(command, args, { ...options, stdio: options.stdio.with(1, "inherit") });
    };
    const jar = await createBelljar({ limits: { compileTimeoutMs: 100_000 } });
    await jar.compile(${JSON.stringify(printing("warm"))});
    jar.compile(${JSON.stringify(RECURSIVE_GENERIC)});
    setTimeout(() => console.log("compiling"), 100);`;
  const parent = startNode(["--input-type=module", "--eval", script], { env: { A_SECRET: "sesame" } });
  t.after(() => parent.stop("SIGKILL"));
  await parent.stdout.until(/compiling/);
  const ended = await Promise.race([parent.stop("SIGKILL"), sleep(20_000, undefined, { ref: false })]);
  assert.equal(ended?.stdout, "variables: LD_LIBRARY_PATH\ncompiling\n");
});

test("an application that is not Node itself gets a thread instead", async (t) => {
  const [{ execPath }, before] = [process, children.length];
  process.execPath = "/opt/shop/shop";
  t.after(() => Object.assign(process, { execPath }));
  const jar = await openJar(t, {});
  assert.equal((await jar.execute({ code: printing("hello") })).stdout.trim(), "hello");
  assert.equal(children.length, before);
});
