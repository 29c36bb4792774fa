// A page's side of the host, for tests/browser.rs. Its Workers load the test binary, which holds the core.
const workerSource = `
  import { initSync, SandboxWorker } from "${location.origin}/wasm-bindgen-test";
  let worker;
  onmessage = ({ data }) => {
    if (worker) {
      worker.handle(data);
    } else {
      initSync({ module: data });
      worker = new SandboxWorker((message) => postMessage(message));
      postMessage("ready");
    }
  };`;
const workerUrl = URL.createObjectURL(new Blob([workerSource], { type: "text/javascript" }));

export function testHost(module) {
  const workers = [];
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  return {
    calls: 0,
    terminated: 0,
    release: () => release("{}"),
    // As an engine would be that is stuck where no fuel is burned.
    deafenWorkers() {
      for (const worker of workers) worker.onmessage = null;
    },
    spawn(_kind, onMessage, onExit) {
      const worker = new Worker(workerUrl, { type: "module" });
      workers.push(worker);
      worker.onmessage = ({ data }) => onMessage(data);
      worker.onerror = ({ message }) => onExit(message ?? "the Worker did not load");
      worker.postMessage(module);
      return {
        post: (message, transfer) => worker.postMessage(message, transfer),
        terminate: () => {
          this.terminated += 1;
          worker.onmessage = worker.onerror = null;
          worker.terminate();
        },
      };
    },
    connectTools(settle) {
      const call = (id) => {
        this.calls += 1;
        released.then((json) => settle(id, 0, json));
      };
      return { call, abort() {} };
    },
  };
}

export const nextTurn = () => new Promise((resolve) => setTimeout(resolve, 5));
