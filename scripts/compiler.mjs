// Bundles the AssemblyScript compiler for Cloudflare, and for pages and Node. Its packages embed their wasm as text. Cloudflare can't
// compile wasm from bytes, so there it moves into files. A page gets it gzipped, which takes a quarter of the room.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { gzipSync } from "node:zlib";
import { root, ScriptError } from "./lib/run.mjs";

/** Without one, Vite's dev server makes up a source map that is eight times the size of the compiler. */
const NO_SOURCE_MAP = `//# sourceMappingURL=data:application/json;base64,${btoa('{"version":3,"sources":[],"mappings":""}')}`;

/** Replaces the one match of `pattern` with what `replace` makes of its groups. */
export function patch(text, what, pattern, replace) {
  const matches = [...text.matchAll(new RegExp(pattern, "g"))];
  if (matches.length !== 1) {
    throw new ScriptError(
      `The patch for ${what} matches ${matches.length} places, not one. Update scripts/compiler.mjs.`,
    );
  }
  const [match] = matches;
  return text.slice(0, match.index) + replace(...match.slice(1)) + text.slice(match.index + match[0].length);
}

/** The index just past the template literal that opens at `start`. A regex would overflow on its 13 MB. */
function endOfLiteral(text, start) {
  let at = start + 1;
  while (at < text.length && text[at] !== "`") at += text[at] === "\\" ? 2 : 1;
  return at + 1;
}

function patchBinaryen(original, saveWasm) {
  const start = original.indexOf("`\\0asm");
  if (start < 0) throw new ScriptError("binaryen's wasm was not found. Update scripts/compiler.mjs.");
  const end = endOfLiteral(original, start);
  const file = saveWasm("binaryen.wasm", Buffer.from(runInNewContext(original.slice(start, end)), "latin1"));
  let text = `${original.slice(0, start)}""${original.slice(end)}`;
  text = patch(
    text,
    "binaryen's start",
    /=await ([\w$]+)\(\)(?=,[\w$]+=[\w$]+;export\{)/,
    (start) =>
      `=await ${start}({instantiateWasm:(imports,done)=>done(new WebAssembly.Instance(embeddedWasm,imports))})`,
  );
  text = patch(
    text,
    "binaryen's stack guard",
    /(function ([\w$]+)\([\w$]+\)\{try\{var [\w$]+=[\w$]+\(\);return [\w$]+\(\)\}finally\{[\w$]+\([\w$]+\)\}\})/,
    (definition, name) => `${definition}preserveStack=${name};`,
  );
  // It is never reached, but wrangler warns of it.
  text = patch(text, "binaryen's use of Node", /await import\("node:module"\)/, () => "{}");
  return `import embeddedWasm from "${file}";export let preserveStack;${text}`;
}

function patchAssemblyScript(original, saveWasm) {
  let file;
  let text = patch(original, "assemblyscript's wasm", /"data:application\/wasm;base64,([^"]+)"/, (base64) => {
    file = saveWasm("pow.wasm", Buffer.from(base64, "base64"));
    return '""';
  });
  text = patch(
    text,
    "assemblyscript's start",
    /\(await WebAssembly\.instantiateStreaming\(fetch\([\w$]+\)\)\)\.instance/,
    () => "new WebAssembly.Instance(embeddedWasm)",
  );
  return `import embeddedWasm from "${file}";${text}`;
}

/** Gives the wasm files by name. Their imports stay, unless `loadWasm` gives the code that stands for each. */
async function bundle(options, loadWasm) {
  // These need the packages that set-up installs.
  const esbuild = await import("esbuild");
  const { assemblyScriptPrelude } = await import("./assemblyscript-prelude.mjs");
  const wasmFiles = new Map();
  const saveWasm = (name, bytes) => {
    if (!WebAssembly.validate(bytes)) throw new ScriptError(`${name} is not valid. Update scripts/compiler.mjs.`);
    wasmFiles.set(`./${name}`, bytes);
    return `./${name}`;
  };
  const patches = new Map([
    [/[\\/]binaryen[\\/]index\.js$/, patchBinaryen],
    [/[\\/]dist[\\/]assemblyscript\.js$/, patchAssemblyScript],
  ]);
  const pending = new Set(patches.keys());
  const patcher = {
    name: "embedded-wasm",
    setup(build) {
      build.onResolve({ filter: /^belljar:binaryen$/ }, ({ kind }) =>
        build.resolve("binaryen", { kind, resolveDir: join(root, "node_modules", "assemblyscript") }),
      );
      build.onResolve({ filter: /\.wasm$/ }, ({ path }) => ({ path, namespace: "wasm", external: !loadWasm }));
      build.onLoad({ filter: /./, namespace: "wasm" }, ({ path }) => ({ contents: loadWasm(wasmFiles.get(path)) }));
      for (const [filter, apply] of patches) {
        build.onLoad({ filter }, ({ path }) => {
          pending.delete(filter);
          return { contents: apply(readFileSync(path, "utf8"), saveWasm) };
        });
      }
    },
  };
  await esbuild.build({
    absWorkingDir: root,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    // Keeps binaryen from taking a Worker for Node.
    define: { "globalThis.process": "undefined", "import.meta.url": '"file:///compiler.js"' },
    plugins: [assemblyScriptPrelude, patcher],
    logLevel: "warning",
    ...options,
  });
  if (pending.size > 0) throw new ScriptError(`No file matches ${[...pending]}. Update scripts/compiler.mjs.`);
  return wasmFiles;
}

/** It makes no `Response`, for which Node would load its whole HTTP client. */
const inflating = (wasm) => `
  const text = atob("${gzipSync(wasm).toString("base64")}");
  const gzipped = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) gzipped[at] = text.charCodeAt(at);
  const reader = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip")).getReader();
  const wasm = new Uint8Array(${wasm.length});
  for (let at = 0, piece; (piece = (await reader.read()).value); at += piece.length) wasm.set(piece, at);
  export default await WebAssembly.compile(wasm);`;

export async function buildCompilers(dist) {
  const outdir = join(dist, "compiler-worker");
  const forPages = {
    entryPoints: ["hosts/browser/compiler-worker.ts"],
    outfile: join(dist, "browser-compiler-worker.js"),
    footer: { js: NO_SOURCE_MAP },
  };
  await bundle(forPages, inflating);
  for (const [name, bytes] of await bundle({ entryPoints: ["hosts/compiler-worker/index.ts"], outdir })) {
    writeFileSync(join(outdir, name), bytes);
  }
}
