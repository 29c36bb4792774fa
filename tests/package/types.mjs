// A strict user's compiler, which also checks the package's own declarations.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { blockAt } from "../docs/blocks.mjs";
import { inCheckout } from "../support/paths.mjs";
import { inProject, output, write } from "./project.mjs";

const PROGRAM = `import { type Belljar, createBelljar, type Outcome } from "belljar";
import { createSession, type Session } from "belljar/agent";

const jar: Belljar = await createBelljar({
  tools: { stock: { execute: ({ sku }: { sku: string }, { signal }) => [sku, signal.aborted] } },
  onApproval: (calls) => calls.map(({ name }) => name === "stock"),
});
export const outcome: Outcome = await jar.execute({ code: "1" });
export const session: Session = await createSession({ yaml: "" }, (event) => event.type.length);
// @ts-expect-error
await jar.execute({ code: 1 });
// @ts-expect-error
await createSession({ yaml: 1 });
`;

const BUNDLER = { module: "esnext", moduleResolution: "bundler" };
const USERS = {
  "Node, by nodenext": { module: "nodenext", types: [inCheckout("node_modules/@types/node")] },
  "a page, by bundler": { ...BUNDLER, lib: ["es2022", "dom"] },
  "a Worker, with Cloudflare's types": {
    ...BUNDLER,
    customConditions: ["workerd"],
    types: [inCheckout("node_modules/@cloudflare/workers-types")],
    source: blockAt("docs/cloudflare.md: In your own Worker"),
  },
};

describe("the installed types", () => {
  for (const [user, { source = "", ...options }] of Object.entries(USERS)) {
    test(user, async () => {
      const strict = { strict: true, exactOptionalPropertyTypes: true, noEmit: true, skipDefaultLibCheck: true };
      const compilerOptions = { ...strict, target: "es2022", lib: ["es2022"], types: [], ...options };
      write({
        "typed/program.ts": PROGRAM,
        "typed/own.ts": source,
        "typed/tools.d.ts": 'export const tools: Record<string, import("belljar").Tool>;',
        "typed/tsconfig.json": JSON.stringify({ compilerOptions }),
      });
      const tsc = inCheckout("node_modules/typescript/bin/tsc");
      assert.equal(await output("node", [tsc, "-p", inProject("typed")]), "");
    });
  }
});
