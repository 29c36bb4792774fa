// The only files that a program can import: the standard library and the prelude. Parsing them takes longer
// than compiling a program, so their syntax trees are shared between compiles.
import prelude from "belljar:assemblyscript-prelude";
import stdlib from "belljar:assemblyscript-stdlib";
import { LIBRARY_PREFIX, Parser, type Program, type Source } from "assemblyscript";

export const PROGRAM_PATH = "code";
export const PROGRAM_FILE = `${PROGRAM_PATH}.ts`;
export const ENTRY_PATH = `${LIBRARY_PREFIX}belljar/entry`;
const RUNTIME_PATH = `${LIBRARY_PREFIX}rt/index-incremental`;

const files = new Map(Object.entries({ ...stdlib, ...prelude }).map(([path, text]) => [LIBRARY_PREFIX + path, text]));

let sharedSources: Source[] | undefined;

/** Fills `program` with the library, the program's text and the entry that calls its `main`. */
export function parseProgram(program: Program, text: string): void {
  const { parser } = program;
  sharedSources ??= parseLibrary();
  for (const source of sharedSources) {
    program.sources.push(source);
    parser.seenlog.add(source.internalPath);
    parser.donelog.add(source.internalPath);
  }
  parser.parseFile(text, PROGRAM_FILE, false);
  parseLibraryFile(parser, ENTRY_PATH, true);
  parseImports(parser);
}

/** The compiler marks a type's node while it resolves it, so a crash can leave marks in the shared trees. */
export function discardSharedLibrary(): void {
  sharedSources = undefined;
}

function parseLibrary(): Source[] {
  const parser = new Parser();
  for (const path of files.keys()) {
    const declaresGlobals = !path.includes("/", LIBRARY_PREFIX.length);
    if (declaresGlobals) parseLibraryFile(parser, path, false);
  }
  parseLibraryFile(parser, RUNTIME_PATH, true);
  parseImports(parser);
  if (parser.diagnostics.length > 0) throw new Error(`the library does not parse: ${parser.diagnostics.join("\n")}`);
  return parser.sources;
}

function parseImports(parser: Parser): void {
  for (let path = parser.nextFile(); path !== null; path = parser.nextFile()) parseLibraryFile(parser, path, false);
}

function parseLibraryFile(parser: Parser, path: string, isEntry: boolean): void {
  // Given no text, the parser reports "not found" at the import.
  parser.parseFile(files.get(path) ?? null, `${path}.ts`, isEntry);
}
