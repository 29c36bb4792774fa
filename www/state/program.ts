// The program in the editor, the ones that it replaced, and share links.
import { base64, unbase64 } from "../../hosts/shared/base64.js";
import type { Language } from "../../hosts/shared/types.js";
import { EXAMPLES } from "../demo/examples.js";
import { kept } from "./kept.js";

export interface Draft {
  language: Language | "typescript";
  /** For wasm, the module in base64. */
  code: string;
  input: string;
  fileName?: string;
}

export const LANGUAGES = {
  javascript: "JavaScript",
  typescript: "TypeScript",
  assemblyscript: "AssemblyScript",
  wasm: "Wasm module",
};
const EARLIER_DRAFTS = 10;
const LINK_BYTES = 1 << 20;

export const program = kept<Draft>("program", EXAMPLES[0]);
export const earlier = kept<Draft[]>("earlier", []);

export const isSame = (a: Draft, b: Draft): boolean =>
  a.code === b.code && a.input === b.input && a.language === b.language;

/** What the user has written is put aside, and not lost. */
export function open({ language, code, input, fileName }: Draft): void {
  const [old, next] = [program.value, { language, code, input, fileName }];
  const isOwn = old.language !== "wasm" && old.code.trim() !== "" && ![...EXAMPLES, next].some((it) => isSame(it, old));
  if (isOwn) earlier.value = [old, ...earlier.value.filter((it) => !isSame(it, old))].slice(0, EARLIER_DRAFTS);
  program.value = next;
}

/** It holds the program and its input, and nothing of the tools, the keys or the server. */
export async function shareLink(): Promise<string> {
  const { language, code, input } = program.value;
  const plain = new Blob([JSON.stringify({ version: 1, language, code, input })]);
  if (plain.size > LINK_BYTES) throw new RangeError("This program is too large for a link, which holds 1 MiB.");
  const zipped = plain.stream().pipeThrough(new CompressionStream("deflate-raw"));
  const text = base64(new Uint8Array(await new Response(zipped).arrayBuffer()));
  return `${location.origin}${location.pathname}#program=${text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

export async function readLink(text: string): Promise<Draft> {
  let bytes = 0;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      bytes += chunk.length;
      if (bytes > LINK_BYTES) throw new RangeError("too large");
      output.enqueue(chunk);
    },
  });
  const zipped = new Blob([unbase64(text.replaceAll("-", "+").replaceAll("_", "/"))]).stream();
  const { version, language, code, input } = await new Response(
    zipped.pipeThrough(new DecompressionStream("deflate-raw")).pipeThrough(bounded),
  ).json();
  if (version !== 1 || !Object.hasOwn(LANGUAGES, language) || typeof code !== "string" || typeof input !== "string")
    throw new TypeError("malformed");
  return { language, code, input };
}
