// Starts the compiler in a process of its own. V8 takes much memory to optimise it, and only a process that ends gives
// all of that back.
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import type { WorkerHandle } from "#core";

/** In Electron or a single executable, `execPath` would start the application again. */
export const canStartProcess = (): boolean =>
  /^node(js)?(\.exe)?$/i.test(basename(process.execPath)) && process.permission?.has("child") !== false;

export function startCompilerProcess(
  onMessage: (message: unknown) => void,
  onExit: (cause: string) => void,
): WorkerHandle {
  const script = fileURLToPath(new URL("./node-compiler-process.js", import.meta.url));
  const child = process.getBuiltinModule("node:child_process").spawn(process.execPath, [script], {
    // Of the embedder's variables, it gets only where Node's own libraries are.
    env: { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    serialization: "advanced",
    windowsHide: true,
  });
  const failed = (error: Error) => onExit(error.message);
  const exited = (code: number | null, signal: string | null) => onExit(`its process ended with ${signal ?? code}`);
  const heard = (message: unknown) => (message instanceof Error ? failed(message) : onMessage(message));
  child.on("message", heard).on("error", failed).on("exit", exited).unref();
  child.channel?.unref();
  return {
    post: (source) => void child.send(String(source)),
    terminate() {
      child.off("message", heard).off("error", failed).off("exit", exited);
      child.on("error", () => {}).kill("SIGKILL");
    },
  };
}
