// A sandbox Worker's loop. Its first message is the core's module, whose `SandboxWorker` handles the rest.
import { createBindings, type SandboxWorker } from "#core";

export function sandboxLoop(post: (message: unknown) => void): (message: unknown) => void {
  let worker: SandboxWorker | undefined;
  return (message) => {
    if (worker) {
      const answer: unknown = worker.handle(message);
      if (answer !== undefined) post(answer);
      return;
    }
    const bindings = createBindings();
    bindings.initSync({ module: message as WebAssembly.Module });
    worker = new bindings.SandboxWorker();
    post("ready");
  };
}
