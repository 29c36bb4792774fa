// A compiler Worker's loop.
import { compileAssemblyScript, warmUp } from "./compile.js";

/** The module, the compiler's log, or `null` for a crash. */
export async function answer(source: string): Promise<Uint8Array | string | null> {
  try {
    const result = await compileAssemblyScript(source);
    return "error" in result ? result.error : result.module;
  } catch {
    return null;
  }
}

export function compilerLoop(post: (message: unknown) => void): (source: string) => void {
  // Loading is done before "ready", so that it counts against no program's time. A failure is thrown outside the
  // promise, because only an uncaught error tells a page that its Worker has failed.
  warmUp().then(
    () => post("ready"),
    (error: unknown) =>
      setTimeout(() => {
        throw error;
      }),
  );
  return (source) => void answer(source).then(post);
}
