// A sandbox Worker's loop. It is sent the core's module, whose `SandboxWorker` handles the rest. Before that may come
// `{ core, guest }`, to warm up on.
import { createBindings, type SandboxWorker } from "#core";

/** Copying is quicker than moving, up to about this size. */
const MOVED_BYTES = 64 << 10;

/** A large request's bytes are freed at once, by moving them into a closed port. Garbage would count against no budget. */
function free(request: unknown): void {
  const { Step, Job } = Object(request);
  const bytes: Uint8Array<ArrayBuffer> | undefined = Step?.event ?? Job?.input;
  if (!bytes || bytes.length <= MOVED_BYTES) return;
  const { port1 } = new MessageChannel();
  port1.close();
  port1.postMessage(null, [bytes.buffer]);
}

type Post = (message: unknown, transfer?: ArrayBuffer[]) => void;

function start(core: WebAssembly.Module, post: Post): SandboxWorker {
  const bindings = createBindings();
  bindings.initSync({ module: core });
  return new bindings.SandboxWorker((answer: { bytes?: Uint8Array<ArrayBuffer> }) =>
    post(answer, answer.bytes && answer.bytes.length > MOVED_BYTES ? [answer.bytes.buffer] : undefined),
  );
}

export function sandboxLoop(post: Post): (message: unknown) => void {
  let worker: SandboxWorker | undefined;
  return (message) => {
    const { core, guest } = Object(message);
    if (message instanceof WebAssembly.Module) {
      worker ??= start(message, post);
      post("ready");
    } else if (guest) {
      worker ??= start(core, post);
      worker.warmUp(guest);
    } else {
      worker?.handle(message);
      free(message);
      worker?.listen();
    }
  };
}
