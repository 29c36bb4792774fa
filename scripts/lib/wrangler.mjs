// What `deploy` and `dev:edge` share: where wrangler is, and what its flags say.
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { root } from "./run.mjs";

export const WRANGLER = join(root, "node_modules", "wrangler", "bin", "wrangler.js");
export const WORKERD_FLAGS = join(import.meta.dirname, "workerd-flags.cjs");
/** Node's arguments for `wrangler dev`. */
export const WRANGLER_DEV = ["--require", WORKERD_FLAGS, WRANGLER, "dev"];

const OPTIONS = {
  config: { type: "string", short: "c" },
  env: { type: "string", short: "e" },
  name: { type: "string" },
  assets: { type: "string" },
  var: { type: "string", multiple: true },
  "env-file": { type: "string", multiple: true },
};

/** The flags that these scripts act on. `--var` takes any number of `NAME:value` after it. */
export function readFlags(args) {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, strict: false, allowPositionals: true });
  const pairs = [...(values.var ?? []), ...positionals].map((pair) => String(pair).split(/:(.*)/s, 2));
  const dryRun = values["dry-run"];
  return {
    config: values.config,
    env: values.env,
    name: values.name,
    assets: values.assets,
    envFiles: values["env-file"] ?? [],
    vars: Object.fromEntries(pairs),
    dryRun: dryRun !== undefined && dryRun !== "false",
    help: Boolean(values.help ?? values.h),
  };
}

export const isSet = (value) => !["", "false", "0"].includes(String(value ?? "").trim());

export const TOKENS = [
  { name: "BELLJAR_TOKEN", option: "token", purpose: "MCP clients" },
  { name: "BELLJAR_APPROVER_TOKEN", option: "approverToken", purpose: "approvals" },
];

/** Whether a Worker with these variables has JWT settings. */
export const hasJwt = (vars) => hasCredential(vars, {});

/** Whether it has that token, or JWT settings, which serve for both. */
export function hasCredential(vars, { name, option } = TOKENS[0]) {
  const names = [name, "BELLJAR_JWT_ISSUER", "BELLJAR_JWT_AUDIENCE", "BELLJAR_JWKS_URL"];
  if (names.some((name) => isSet(vars[name]))) return true;
  try {
    const { [option]: token, jwt } =
      typeof vars.BELLJAR_CONFIG === "string" ? JSON.parse(vars.BELLJAR_CONFIG) : vars.BELLJAR_CONFIG;
    return Boolean(token || jwt);
  } catch {
    // There is no config, or the Worker will report what is wrong with it.
    return false;
  }
}

export async function readWranglerConfig({ config = "wrangler.toml", env }) {
  const { unstable_readConfig } = await import("wrangler");
  return unstable_readConfig({ config: resolve(root, config), env }, { hideWarnings: true });
}
