import { natives, type UrlParts } from "./natives";
import { bindQuery, URLSearchParams } from "./url-search-params";
import { wellFormed } from "./well-formed";

const EDITABLE = [
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;
const ASCII_HOSTS_ONLY = "non-ASCII host names are not supported";

function tryParse(text: unknown, base?: unknown): UrlParts | undefined {
  return base === undefined ? natives.parseUrl(wellFormed(text)) : natives.parseUrl(wellFormed(text), wellFormed(base));
}

function parse(text: unknown, base?: unknown): UrlParts {
  const parts = tryParse(text, base);
  if (parts) return parts;
  const quoted = (base === undefined ? [text] : [text, base]).map((url) => JSON.stringify(`${url}`.slice(0, 200)));
  const hint = /[\u0080-\uffff]|%[89a-f]|xn--/i.test(quoted.join()) ? ` (${ASCII_HOSTS_ONLY})` : "";
  throw Object.assign(new TypeError(`Invalid URL: ${quoted.join(" with base ")}${hint}`), { code: "ERR_INVALID_URL" });
}

export class URL {
  #parts: UrlParts;
  #params?: URLSearchParams;
  /** The query is rewritten on the next read, so that many edits in a row stay linear. */
  #paramsEdited = false;

  static {
    for (const part of EDITABLE) {
      Object.defineProperty(URL.prototype, part, {
        configurable: true,
        get(this: URL) {
          return this.#current()[part];
        },
        set(this: URL, value: unknown) {
          this.#edit(part, wellFormed(value));
        },
      });
    }
  }

  constructor(text: unknown, base?: unknown) {
    this.#parts = parse(text, base);
  }

  static canParse(text: unknown, base?: unknown): boolean {
    return tryParse(text, base) !== undefined;
  }

  static parse(text: unknown, base?: unknown): URL | null {
    return URL.canParse(text, base) ? new URL(text, base) : null;
  }

  get href(): string {
    return this.#current().href;
  }

  set href(text: unknown) {
    this.#parts = parse(text);
    this.#reloadParams();
  }

  get origin(): string {
    return this.#parts.origin;
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#reloadParams();
    }
    return this.#params;
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }

  #current(): UrlParts {
    if (this.#paramsEdited) {
      this.#paramsEdited = false;
      this.#parts = natives.setUrlPart(this.#parts.href, "search", `${this.#params}`) ?? this.#parts;
    }
    return this.#parts;
  }

  #edit(part: string, value: string): void {
    if (part.startsWith("host") && /^[^/?#]*[\u0080-\uffff]/.test(value)) {
      throw new TypeError(`Invalid URL ${part} ${JSON.stringify(value)}: ${ASCII_HOSTS_ONLY}`);
    }
    // As the standard says, an invalid value changes nothing.
    this.#parts = natives.setUrlPart(this.href, part, value) ?? this.#parts;
    if (part === "search") this.#reloadParams();
  }

  #reloadParams(): void {
    this.#paramsEdited = false;
    if (!this.#params) return;
    bindQuery(this.#params, this.#parts.search, () => {
      this.#paramsEdited = true;
    });
  }
}
