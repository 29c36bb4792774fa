import type { Natives } from "./natives";

export type { Natives, UrlParts } from "./natives";

export function inspect(value: unknown): string {
  return String(value);
}

export function installGlobals(natives: Natives): void {
  Object.assign(globalThis, {
    console: { log: (...items: unknown[]) => natives.print(`${items.map(inspect).join(" ")}\n`) },
  });
}
