// The compiler is imported on first use: it awaits at its top level, and a Worker whose entry does that
// loses the messages that arrive meanwhile.

export type CompileResult = { module: Uint8Array } | { error: string };

const WARM_UP_PROGRAM = "export function main(run: Run): void { run.finish(Json.object().set('n', run.input.num)); }";

/**
 * Compiles one program to a module with the guest ABI, or gives the compiler's log. Rejects if the compiler
 * crashes. It blocks its thread and has no time limit, so call it in a Worker that can be terminated.
 */
export async function compileAssemblyScript(source: string): Promise<CompileResult> {
  const { compileProgram } = await import("./pipeline.js");
  return compileProgram(source);
}

/** Loads the compiler, parses the library and runs the compiler once, so that the first program need not wait. */
export async function warmUp(): Promise<void> {
  const result = await compileAssemblyScript(WARM_UP_PROGRAM);
  if ("error" in result) throw new Error(`the AssemblyScript prelude does not compile: ${result.error}`);
}
