// Calls the user's `tools` and `call` functions for the core.
import type { Host, ToolCall } from "#core";
import { parseJson, stringifyJson } from "./json.js";
import type { Options } from "./types.js";

export function messageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  return "message" in thrown ? String(thrown.message) : (jsonOf(thrown) ?? "an object was thrown");
}

function jsonOf(value: unknown): string | undefined {
  try {
    return value === undefined ? undefined : stringifyJson(value);
  } catch {
    return undefined;
  }
}

/** Most tools never look at their signal, and making one costs more than the rest of a call. */
class LazySignal {
  #controller: AbortController | undefined;

  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }
}

export function toolCaller(options: Options): Host["callTool"] {
  const tools = new Map(Object.entries(options.tools ?? {}));
  for (const [name, tool] of tools) {
    if (typeof tool?.execute !== "function") throw new Error(`Invalid options: tools.${name} has no execute function`);
  }
  return (name, argumentsJson, key): ToolCall => {
    const lazy = new LazySignal();
    const context = {
      get signal() {
        return lazy.controller.signal;
      },
    };
    const invoke = async (): Promise<string> => {
      // The core is on the stack now, and a tool may call back into it.
      await undefined;
      try {
        const args = parseJson(argumentsJson);
        const value = key ? options.call?.(name, { [key]: args }, context) : tools.get(name)?.execute(args, context);
        return stringifyJson(await value);
      } catch (thrown) {
        throw { message: messageOf(thrown), data: jsonOf(Object(thrown).data) };
      }
    };
    return { reply: invoke(), abort: () => queueMicrotask(() => lazy.controller.abort()) };
  };
}
