import { atob, btoa } from "./base64";
import { createConsole } from "./console";
import { createCrypto } from "./crypto";
import { defineHidden } from "./define";
import { installIntl } from "./intl/install";
import { type Natives, setNatives } from "./natives";
import { structuredClone } from "./structured-clone";
import { TextDecoder, TextEncoder } from "./text-encoding";
import { URL } from "./url";
import { URLSearchParams } from "./url-search-params";

export { inspect } from "./inspect";
export type { Natives, UrlParts } from "./natives";

/** Runs before the memory image is taken, so it must read neither the time nor randomness. */
export function installGlobals(natives: Natives): void {
  setNatives(natives);
  const classes = { URL, URLSearchParams, TextEncoder, TextDecoder };
  for (const [name, type] of Object.entries(classes)) {
    // Minifying renames classes.
    Object.defineProperty(type, "name", { value: name });
    Object.defineProperty(type.prototype, Symbol.toStringTag, { value: name, configurable: true });
  }
  defineHidden(globalThis, {
    ...classes,
    console: createConsole(),
    crypto: createCrypto(),
    atob,
    btoa,
    structuredClone,
  });
  installIntl();
}
