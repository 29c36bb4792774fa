// Calls the user's `tools` and `call` functions for the core.
import type { Host } from "#core";
import { stringifyForms } from "./forms.js";
import { parseJson } from "./json.js";
import type { Options } from "./types.js";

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
class CallContext {
  #controller: AbortController | undefined;

  static abort(context: CallContext): void {
    context.#controller ??= new AbortController();
    context.#controller.abort();
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }
}

export function toolConnector(options: Options): Host["connectTools"] {
  const tools = new Map(Object.entries(options.tools ?? {}));
  for (const [name, tool] of tools) {
    if (typeof tool?.execute !== "function") throw new Error(`Invalid options: tools.${name} has no execute function`);
  }
  return (settle) => {
    const running = new Map<number, CallContext>();
    const abort = (id: number) => {
      const context = running.get(id);
      running.delete(id);
      // The tool's listeners run when the core has finished what it is doing.
      if (context) queueMicrotask(() => CallContext.abort(context));
    };
    return {
      async call(id, name, argumentsJson, key) {
        const context = new CallContext();
        running.set(id, context);
        let json: string;
        try {
          const args = parseJson(argumentsJson);
          const value = key ? options.call?.(name, { [key]: args }, context) : tools.get(name)?.execute(args, context);
          json = stringifyForms(await value);
        } catch (thrown) {
          await undefined;
          if (running.delete(id)) settle(id, false, messageOf(thrown), jsonOf(Object(thrown).data));
          return;
        }
        if (running.delete(id)) settle(id, true, json);
      },
      abort,
      abortAll: () => [...running.keys()].forEach(abort),
    };
  };
}
