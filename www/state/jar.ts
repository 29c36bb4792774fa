// The belljar in this tab. It is made anew when its settings change.
import { computed, signal } from "@preact/signals";
import { createBelljar } from "../../hosts/browser/index.js";
import type { Belljar, FoundTool, Options } from "../../hosts/shared/types.js";
import { LIBRARY } from "../demo/library.js";
import { shopTools } from "../demo/shop.js";
import { kept } from "./kept.js";

export type Rule = "allow" | "ask" | "deny";

export interface Upstream {
  name: string;
  kind: "mcp" | "openapi";
  /** For OpenAPI, also the document's text. */
  source: string;
  baseUrl?: string;
  token?: string;
  remembersToken?: boolean;
}

export const BRANCH = "playground";
export const DEFAULT_LIMITS = { timeoutMs: 1_000, runTimeoutMs: 10_000, memoryPages: 1_024, calls: 1_000 };

export const limits = kept("limits", DEFAULT_LIMITS);
export const rules = kept<Record<string, Rule>>("rules", { "shop.refund": "ask", "shop.restock": "ask" });
export const upstreams = kept<Upstream[]>("upstreams", [], (all) =>
  all.map((it) => (it.remembersToken ? it : { ...it, token: undefined })),
);
export const catalog = signal<FoundTool[]>([]);

export function optionsFor(sources: Upstream[]): Options {
  const entries = <T>(kind: Upstream["kind"], entry: (upstream: Upstream) => T) =>
    Object.fromEntries(
      sources
        .filter((it) => it.kind === kind)
        .map((it) => [
          it.name,
          {
            ...entry(it),
            headers: (it.token ? { authorization: `Bearer ${it.token}` } : {}) as Record<string, string>,
          },
        ]),
    );
  return {
    mcpServers: entries("mcp", ({ source }) => ({ url: source })),
    openapi: entries("openapi", ({ source, baseUrl }) => ({ spec: source, baseUrl })),
  };
}

const options = computed((): Options => {
  // A rule is a glob, in which these characters would not stand for themselves.
  const named = (rule: Rule) =>
    Object.keys(rules.value)
      .filter((name) => rules.value[name] === rule)
      .map((name) => name.replace(/[*[{!\s]/g, "?"));
  return {
    ...optionsFor(upstreams.value),
    tools: shopTools,
    allow: named("allow"),
    ask: named("ask"),
    deny: named("deny"),
    limits: { ...limits.value, history: 50 },
    state: "belljar-playground",
    keepJournals: true,
    workspace: { branch: BRANCH },
  };
});

let current: { options: Options; jar: Promise<Belljar>; users: number } | undefined;

/** A jar whose settings are out of date closes once nothing uses it, so a change never stops a run. */
export async function withJar<T>(work: (jar: Belljar) => Promise<T>): Promise<T> {
  const retire = (old: typeof current) =>
    old !== current &&
    old?.users === 0 &&
    old.jar.then(
      (jar) => jar.close(),
      () => {},
    );
  if (current?.options !== options.value) {
    const old = current;
    current = { options: options.value, jar: createBelljar(options.value), users: 0 };
    void retire(old);
  }
  const used = current;
  used.users++;
  try {
    return await work(
      await used.jar.catch((error: unknown) => {
        if (current === used) current = undefined;
        throw error;
      }),
    );
  } finally {
    used.users--;
    void retire(used);
  }
}

export async function refreshCatalog(): Promise<void> {
  catalog.value = (await withJar((jar) => jar.search({ limit: 50_000 }))).tools;
}

/** Gives a workspace that has never had a landing its first modules. */
export async function stockLibrary({ workspace }: Belljar): Promise<void> {
  if ((await workspace.history({ limit: 1 })).length === 0) await workspace.import(LIBRARY, "Start the library");
}
