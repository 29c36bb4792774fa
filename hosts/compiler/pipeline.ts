// Drives the compiler's API directly. `asc.main` parses the library anew each time, looks for files and
// configuration, and exits the process when the compiler crashes.
import {
  addGlobalAlias,
  FEATURE_SIMD,
  LIBRARY_PREFIX,
  newOptions,
  newProgram,
  type Options,
  type Program,
  setFeature,
} from "assemblyscript";
import type { CompileResult } from "./compile.js";
import { errorLog, hasErrors } from "./error-log.js";
import { GuestCompiler, TOP_LEVEL_EXPORT } from "./guest-compiler.js";
import { discardSharedLibrary, parseProgram } from "./library.js";
import { findFaultInMain } from "./main-check.js";

/** The collector's stack of references; a call takes 4 to 40 bytes of it. */
const STACK_BYTES = 128 * 1024;
/** The collector's work for each step. At the default of 1024, large garbage piles up faster than it is freed. */
const COLLECTOR_GRANULARITY = 256 * 1024;

export function compileProgram(source: string): CompileResult {
  const program = newProgram(guestOptions());
  try {
    return build(program, source);
  } catch (crash) {
    discardSharedLibrary();
    throw crash;
  } finally {
    program.module.dispose();
  }
}

function build(program: Program, source: string): CompileResult {
  parseProgram(program, source);
  if (hasErrors(program)) return { error: errorLog(program) };

  program.initialize();
  const mainFault = findFaultInMain(program);
  if (mainFault) return { error: errorLog(program, mainFault) };

  const module = new GuestCompiler(program).compile();
  if (hasErrors(program)) return { error: errorLog(program) };
  return { module: module.toBinary().output };
}

function guestOptions(): Options {
  const options = newOptions();
  options.stackSize = STACK_BYTES;
  options.exportStart = TOP_LEVEL_EXPORT;
  // With the default features, this stays within WebAssembly 2.0.
  setFeature(options, FEATURE_SIMD, true);
  addGlobalAlias(options, "abort", `${LIBRARY_PREFIX}belljar/fail/abortRun`);
  addGlobalAlias(options, "ASC_GC_GRANULARITY", String(COLLECTOR_GRANULARITY));
  return options;
}
