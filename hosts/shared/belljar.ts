// The library's API on any host: it turns values into JSON text for the core, and back.
import type { Host } from "#core";
import { exchange } from "./exchange.js";
import { parseJson, stringifyJson } from "./json.js";
import { jwtVerifier } from "./jwt.js";
import { CoreCrash, Supervisor } from "./supervisor.js";
import { messageOf, toolConnector } from "./tools.js";
import type { Belljar, ErrorCode, Options, Outcome, Program } from "./types.js";

/** What differs by host. */
export interface Platform extends Omit<Host, "connectTools" | "verifyJwt" | "exchange" | "log"> {
  core: WebAssembly.Module;
}

const INTERNAL_ERROR = -32603;

/** The core trusts the types of what it is handed, and a wrong one would crash it. */
function expect(holds: boolean, rule: string): void {
  if (!holds) throw new TypeError(rule);
}

function failure(error: ErrorCode, message: string): Outcome {
  return { stdout: "", error: message, errorDetails: { error, message }, calls: [] };
}

function base64(bytes: Uint8Array): string {
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192) binary += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(binary);
}

function programJson(program: Program): string {
  const code: unknown = program?.code;
  if (!(code instanceof Uint8Array || code instanceof ArrayBuffer)) return stringifyJson(program);
  return stringifyJson({ ...program, language: program.language ?? "wasm", code: base64(new Uint8Array(code)) });
}

function optionsJson(options: Options): string {
  if (options.call !== undefined && typeof options.call !== "function") {
    throw new Error("Invalid options: call must be a function");
  }
  expect(!(options.tools instanceof Map), "Invalid options: tools must be a plain object, not a Map");
  // JSON would drop a function in silence, and with it the chance to say that its key is unknown.
  const entries = Object.entries(options).map(([key, value]) => [key, typeof value === "function" || value]);
  return stringifyJson(Object.fromEntries(entries));
}

/** Answers with `fallback` when the core has crashed. */
function afterCrash<T>(fallback: (message: string) => T): (thrown: unknown) => T {
  return (thrown) => {
    if (thrown instanceof CoreCrash) return fallback(thrown.message);
    throw thrown;
  };
}

function crashReply(request: string, message: string): string {
  let id: unknown = null;
  try {
    id = Object(parseJson(request)).id ?? null;
  } catch {}
  return stringifyJson({ jsonrpc: "2.0", id, error: { code: INTERNAL_ERROR, message } });
}

export function assemble({ core, ...platform }: Platform, options: Options): Belljar {
  const supervisor = new Supervisor(core, optionsJson(options), {
    ...platform,
    connectTools: toolConnector(options),
    verifyJwt: jwtVerifier(),
    exchange,
    log: (line) => console.error(line),
  });
  const parsed = async <T>(text: Promise<string>) => parseJson(await text) as T;

  const messageText = async (text: string) => {
    expect(typeof text === "string", "messageText takes a string");
    return (
      (await supervisor.use((core) => core.message(text)).catch(afterCrash((why) => crashReply(text, why)))) ?? null
    );
  };

  return {
    async execute(program, { signal, manifest } = {}) {
      expect(signal === undefined || typeof signal?.aborted === "boolean", "signal must be an AbortSignal");
      let request: [string, string | undefined];
      try {
        request = [programJson(program), manifest === undefined ? undefined : stringifyJson(manifest)];
      } catch (thrown) {
        return failure("invalid_arguments", `The input must be JSON: ${messageOf(thrown)}`);
      }
      const outcome = parsed<Outcome>(supervisor.use((core) => core.execute(...request, signal)));
      return outcome.catch(afterCrash((why) => failure("interrupted", why)));
    },
    async compile(code, { timeoutMs } = {}) {
      if (typeof code !== "string") return { error: "the code must be a string" };
      expect(timeoutMs === undefined || timeoutMs >= 0, "timeoutMs must be a number of milliseconds");
      const answer = await supervisor.use((core) => core.compile(code, timeoutMs));
      return typeof answer === "string" ? { error: answer } : { module: answer };
    },
    check: (module) => parsed(supervisor.use((core) => core.check(new Uint8Array(module)))),
    search: (request = {}) => parsed(supervisor.use((core) => core.search(stringifyJson(request)))),
    declarations: () => supervisor.use((core) => core.declarations()),
    instructions: () => supervisor.use((core) => core.instructions()),
    status: () => parsed(supervisor.use((core) => core.status())),
    async login(server, { redirectUrl, authorize }) {
      const url = await supervisor.use((core) => core.beginLogin(String(server), String(redirectUrl)));
      const redirectedTo = String(await authorize(url));
      await supervisor.use((core) => core.finishLogin(redirectedTo));
    },
    message: async (jsonRpc) =>
      parseJson((await messageText(typeof jsonRpc === "string" ? jsonRpc : stringifyJson(jsonRpc))) ?? "null"),
    messageText,
    async fetch(request) {
      expect(typeof request?.headers?.get === "function", "fetch takes a Request");
      return supervisor
        .use((core) => core.fetch(request))
        .catch(afterCrash((why) => Response.json(JSON.parse(crashReply("", why)), { status: 500 })));
    },
    close: () => supervisor.close().then(() => platform.store?.close()),
  };
}
