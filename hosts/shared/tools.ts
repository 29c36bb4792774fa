// Calls the user's `tools` and `call` functions for the core.
import type { Host } from "#core";
import type { Contexts } from "./contexts.js";
import { isPlain, stringifyForms } from "./forms.js";
import { parseJson, stringifyJson } from "./json.js";
import { stringifyIfSmall, stringifyLargeForms } from "./long-forms.js";
import { isLong, parseLongJson } from "./long-json.js";
import type { Options, RunInfo, Tool, ToolContext } from "./types.js";

const [VALUE, THROWN, NOT_JSON, INVALID] = [0, 1, 2, 3] as const;

export type Parser = (args: unknown) => Promise<{ value: unknown } | { problem: string }>;

/** A tool after `prepareTools`. */
export interface HostTool extends Tool {
  review?: "parses" | "mayAsk" | "asks";
  parse?: Parser;
}

class InvalidArguments extends Error {}

async function parsed({ parse }: HostTool, args: unknown): Promise<unknown> {
  const result = parse ? await parse(args) : { value: args };
  if ("problem" in result) throw new InvalidArguments(result.problem);
  return result.value;
}

/** `written`, with the fields that only `shown` has, at any depth. */
function withDefaults(written: unknown, shown: unknown): unknown {
  if (Array.isArray(written))
    return Array.isArray(shown) ? written.map((item, index) => withDefaults(item, shown[index])) : written;
  const isRecord = (value: unknown) => typeof value === "object" && value !== null && !Array.isArray(value);
  if (!isRecord(written) || !isRecord(shown)) return written;
  const fields = Object.entries(Object(written)).map(([key, item]) => [key, withDefaults(item, Object(shown)[key])]);
  return { ...Object(shown), ...Object.fromEntries(fields) };
}

/**
 * A value of the schema's that looks exactly as `approved` does. Parsing the same arguments again gives one, unless a
 * default is random or the time. That default is then taken from what was approved.
 */
async function parsedAsApproved(tool: HostTool, args: unknown, approved: string): Promise<unknown> {
  const shown = () => parseJson(approved);
  const wanted = stringifyJson(shown());
  for (const input of [args, shown(), { ...Object(shown()), ...Object(args) }, withDefaults(args, shown())]) {
    const result = tool.parse ? await tool.parse(input) : { value: args };
    if ("value" in result && stringifyForms(result.value) === wanted) return result.value;
  }
  throw new InvalidArguments("its schema no longer makes of them what was approved");
}

async function review(tool: HostTool, written: unknown, run: ToolContext): Promise<object> {
  const [args, { needsApproval }] = [await parsed(tool, written), tool];
  return {
    args: args ?? null,
    needsApproval: Boolean(typeof needsApproval === "function" ? await needsApproval(args, run) : needsApproval),
  };
}

export function messageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  return "message" in thrown ? String(thrown.message) : (jsonOf(thrown) ?? "an object was thrown");
}

function jsonOf(value: unknown): string | undefined {
  try {
    return value === undefined ? undefined : stringifyForms(value);
  } catch {
    return undefined;
  }
}

/** A tool's second argument. Most tools never look at their signal, and making one costs more than a whole call. */
class CallContext implements ToolContext {
  readonly runId: string;
  readonly caller: string | undefined;
  readonly context: unknown;
  #controller: AbortController | undefined;

  constructor({ runId, caller, context }: RunInfo) {
    this.runId = runId;
    this.caller = caller;
    this.context = context;
  }

  static abort(context: CallContext): void {
    context.#controller ??= new AbortController();
    context.#controller.abort();
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }
}

/** `takesTurns` is for Node, where one thread serves many callers and requests may wait for each other. */
export function toolConnector(options: Options, contexts: Contexts, takesTurns: boolean): Host["connectTools"] {
  const tools = new Map<string, HostTool>(Object.entries(options.tools ?? {}));
  for (const [name, tool] of tools) {
    if (typeof tool?.execute !== "function") throw new Error(`Invalid options: tools.${name} has no execute function`);
  }
  return (settle, reserve) => {
    const running = new Map<number, CallContext>();
    /** The values that the core had no room for. */
    const withheld = new Map<number, unknown>();
    const abort = (id: number) => {
      const context = running.get(id);
      running.delete(id);
      withheld.delete(id);
      // The tool's listeners run when the core has finished what it is doing.
      if (context) queueMicrotask(() => CallContext.abort(context));
    };
    async function offer(id: number, value: unknown): Promise<void> {
      let json: string | string[];
      try {
        const small = takesTurns ? stringifyIfSmall(value) : stringifyForms(value);
        // A text that there is no room for would only have to be written again.
        if (typeof small === "number" && !reserve(id, small)) return void withheld.set(id, value);
        json = typeof small === "number" ? await stringifyLargeForms(value) : small;
      } catch (thrown) {
        settle(id, NOT_JSON, messageOf(thrown));
        return;
      }
      // Its text would be a copy that nothing counts. But an iterator can be read only once.
      if (!settle(id, VALUE, json)) withheld.set(id, isPlain(value) ? value : parseJson([json].flat().join("")));
    }
    return {
      async call(id, name, argumentsJson, how, approved, ...run) {
        const [context, tool] = [new CallContext(contexts.info(...run)), tools.get(name)];
        running.set(id, context);
        let value: unknown;
        try {
          let args: unknown = isLong(argumentsJson) ? await parseLongJson(argumentsJson) : parseJson(argumentsJson);
          if (tool?.parse && !how)
            args = await (approved ? parsedAsApproved(tool, args, approved) : parsed(tool, args));
          if (!running.has(id)) return;
          if (how === "review") value = await (tool && review(tool, args, context));
          else value = await (how ? options.call?.(name, { [how]: args }, context) : tool?.execute(args, context));
        } catch (thrown) {
          await undefined;
          if (!running.delete(id)) return;
          if (thrown instanceof InvalidArguments)
            settle(id, INVALID, `Invalid arguments for ${name}: ${thrown.message}`);
          else settle(id, THROWN, messageOf(thrown), jsonOf(Object(thrown).data));
          return;
        }
        if (running.delete(id)) void offer(id, value);
      },
      async settleAgain(id) {
        const value = withheld.get(id);
        withheld.delete(id);
        await undefined;
        await offer(id, value);
      },
      abort,
      abortAll: () => [...running.keys()].forEach(abort),
    };
  };
}
