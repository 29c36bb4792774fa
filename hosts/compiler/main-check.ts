import { ElementKind, type FunctionPrototype, LIBRARY_PREFIX, type Program, Type } from "assemblyscript";
import { PROGRAM_FILE, PROGRAM_PATH } from "./library.js";

const EXPECTED = "export function main(run: Run): void";
const RUN_CLASS = `${LIBRARY_PREFIX}belljar/run/Run`;

/** Says what is wrong with the program's `main`. The compiler would blame the prelude's call of it. */
export function findFaultInMain(program: Program): string | undefined {
  const main = program.filesByName.get(PROGRAM_PATH)?.lookupExport("main");
  if (!main) return `ERROR: ${PROGRAM_FILE} exports no main. Write: ${EXPECTED} { ... }`;
  if (main.kind === ElementKind.FunctionPrototype && takesRun(program, main as FunctionPrototype)) return undefined;
  const { source, start } = main.identifierNode.range;
  const location = `${source.normalizedPath}(${source.lineAt(start)},${source.columnAt()})`;
  return `ERROR: main must be declared as: ${EXPECTED}\n in ${location}`;
}

function takesRun(program: Program, main: FunctionPrototype): boolean {
  if (main.typeParameterNodes?.length) return false;
  const signature = program.resolver.resolveFunction(main, null)?.signature;
  if (signature?.parameterTypes.length !== 1 || signature.returnType !== Type.void) return false;
  return signature.parameterTypes[0]?.classReference?.internalName === RUN_CLASS;
}
