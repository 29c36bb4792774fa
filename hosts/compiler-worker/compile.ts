import { preserveStack } from "belljar:binaryen";
import type { CompileResult } from "../compiler/compile.js";
import { compileProgram } from "../compiler/pipeline.js";

/** An isolate outlives a crash, and one that unwinds through binaryen would leave its stack partly used up. */
export function compile(source: string): CompileResult {
  return preserveStack(() => compileProgram(source));
}
