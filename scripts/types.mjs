// Declares the package's types: those of its entries, and of whatever these declarations import.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { root, ScriptError } from "./lib/run.mjs";

/** The sources of the `types` that package.json's `exports` name. */
function entries() {
  const named = readFileSync(join(root, "package.json"), "utf8").matchAll(/"\.\/dist\/types\/([^"]+)\.d\.ts"/g);
  return [...named].map(([, path]) => join(root, `${path}.ts`));
}

export async function declareTypes(dist) {
  const { default: ts } = await import("typescript");
  const { config } = ts.readConfigFile(join(root, "tsconfig.json"), ts.sys.readFile);
  const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, root);
  const output = { noEmit: false, declaration: true, emitDeclarationOnly: true, noCheck: true };
  const program = ts.createProgram(fileNames, { ...options, ...output, rootDir: root, outDir: join(dist, "types") });
  const sources = new Set(entries());
  for (const source of sources) {
    const { emitSkipped } = program.emit(program.getSourceFile(source), (path, text) => {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
      for (const { fileName } of ts.preProcessFile(text).importedFiles) {
        if (fileName.startsWith(".")) sources.add(resolve(dirname(source), fileName.replace(/\.js$/, ".ts")));
      }
    });
    if (emitSkipped) throw new ScriptError(`The types of ${source} could not be declared. Run \`npm run lint\`.`);
  }
}
