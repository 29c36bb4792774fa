// The library's modules. The host resolves specifiers and sends sources; the engine links and runs them.
import { callTool } from "./calls.js";
import { modulePlace } from "./failure.js";
import { natives } from "./natives.js";

interface Source {
  path: string;
  source: string;
  /** From each specifier in it to a path. */
  links: Record<string, string>;
}

type Lowered = { code: string; imports: unknown[]; exports: unknown[] } | { error: string; place: string };

const { parse } = JSON;
const sources = new Map<string, Source>();
/** What every import of a module that is only being checked leads to. */
const NOTHING = "belljar:nothing";

const lower = (path: string, source: string): Lowered => parse(natives.lowerModule(path, source));

natives.setModuleHooks(
  (importer, specifier) => sources.get(importer)?.links[specifier] ?? (sources.has(specifier) ? specifier : NOTHING),
  (path) => {
    const lowered = lower(path, sources.get(path)?.source ?? "");
    if ("error" in lowered) throw new SyntaxError(`${path}${lowered.place}: ${lowered.error}`);
    return lowered.code;
  },
);

/** `names` are the exports that the module must have. */
export function importModule(from: string, specifier: unknown, names: string[] = []): Promise<object> {
  const request = { from, specifier: String(specifier), known: [...sources.keys()] };
  return callTool("belljar.import", request, importModule).then(async (reply) => {
    const { path, modules } = reply as { path: string; modules: Source[] };
    for (const module of modules) if (!sources.has(module.path)) sources.set(module.path, module);
    const module: object = await import(path);
    const missing = names.find((name) => !(name in module));
    if (missing === undefined) return module;
    throw new SyntaxError(`${path} has no export ${missing}. It has: ${Object.keys(module).join(", ") || "none"}`);
  });
}

/** What the workspace keeps of a module. Nothing in it runs. */
export function analyse(path: string, source: string): object {
  const lowered = lower(path, source);
  if ("error" in lowered) return { error: `${lowered.place}: ${lowered.error}` };
  const error = natives.checkModule(path, lowered.code);
  if (error) return { error: `${modulePlace(error)?.slice(path.length) ?? ""}: ${error.message}` };
  return { imports: lowered.imports, exports: lowered.exports };
}
