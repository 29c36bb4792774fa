// Gathers the licences of what is compiled or bundled into dist/. Most of them ask to be passed on with it.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { root } from "./lib/run.mjs";
import { WASM_TARGET } from "./lib/rust-tools.mjs";

const LINKED_CRATES = [
  "core-wasm",
  "agent-wasm",
  "interpreter-wasm",
  "loaded-wasm",
  "starter-wasm",
  "javascript-full-wasm",
];
const BUNDLED_PACKAGES =
  /^(assemblyscript|@cloudflare\/workers-oauth-provider|@exodus\/bytes|jose|preact|@preact\/|@codemirror\/|@lezer\/|buffer|dompurify|marked|js-yaml|make-plural|path-browserify|.*-polyfill)/;

const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function crates(env) {
  const metadata = (...args) => {
    const options = { cwd: root, env, maxBuffer: 1 << 26 };
    return JSON.parse(execFileSync("cargo", ["metadata", "--format-version=1", "--locked", ...args], options));
  };
  const { packages } = metadata();
  const byId = new Map(packages.map((it) => [it.id, it]));
  const nodes = new Map(metadata("--filter-platform", WASM_TARGET).resolve.nodes.map((node) => [node.id, node]));
  const linked = new Set(packages.filter(({ name }) => LINKED_CRATES.includes(name)));
  for (const { id } of linked) {
    for (const { pkg, dep_kinds } of nodes.get(id).deps) {
      const isMacro = byId.get(pkg).targets.some(({ kind }) => kind.includes("proc-macro"));
      if (!isMacro && dep_kinds.some(({ kind }) => kind === null)) linked.add(byId.get(pkg));
    }
  }
  const describe = ({ name, version, license, manifest_path }) => ({
    title: `${name} ${version} (${license})`,
    folder: dirname(manifest_path),
  });
  const sources = describe(packages.find(({ name }) => name === "rquickjs-sys"));
  return [
    { title: "QuickJS-ng, with changes", folder: join(sources.folder, "quickjs") },
    { title: "wasi-libc", folder: join(sources.folder, "vendor", "wasi-libc") },
    { title: "Locale data from the Unicode CLDR", folder: join(root, "prelude", "javascript", "stdlib", "intl") },
    { title: "The catalog of models", folder: join(root, "crates", "agent", "src", "model", "catalog") },
    sources,
    ...[...linked].filter(({ source }) => source !== null).map(describe),
  ];
}

function npmPackages() {
  const { dependencies, devDependencies } = manifestOf(root);
  const names = new Set(Object.keys({ ...dependencies, ...devDependencies }).filter((it) => BUNDLED_PACKAGES.test(it)));
  const found = [];
  for (const name of names) {
    const folder = join(root, "node_modules", name);
    const manifest = manifestOf(folder);
    for (const needed of Object.keys(manifest.dependencies ?? {})) names.add(needed);
    found.push({ title: `${name} ${manifest.version} (${manifest.license})`, folder });
  }
  return found;
}

export function writeNotices(env, dist) {
  const titlesByText = new Map();
  for (const { title, folder } of [...crates(env), ...npmPackages()]) {
    const files = readdirSync(folder, { withFileTypes: true })
      .filter((file) => file.isFile() && /^(licen[cs]e|copying|notice)/i.test(file.name))
      .map(({ name }) => readFileSync(join(folder, name), "utf8").trim());
    for (const text of files.length > 0 ? files : ["Their packages name their licences, and hold no text of them."]) {
      titlesByText.set(text, [...(titlesByText.get(text) ?? []), title]);
    }
  }
  const sections = [...titlesByText].map(([text, titles]) => `${titles.join("\n")}\n\n${text}\n`);
  writeFileSync(
    join(dist, "NOTICES.md"),
    `# What belljar's built files hold of others' work\n\n${sections.join("\n---\n\n")}`,
  );
}
