// The peers, each as `async (tools) => (code) => result`, with a fresh sandbox for every run.
const TIMEOUT_MS = 10_000;
const MEMORY_BYTES = 64 << 20;

/** The newest release needs Node 24. */
export const ISOLATED_VM = Number.parseInt(process.versions.node, 10) >= 24 ? "isolated-vm" : "isolated-vm-5";

/** The bare engines have no bridge for tools, so they get the cheapest likely one: JSON text both ways. */
const bridgeTo = (
  tools,
) => `globalThis.codemode = Object.fromEntries(${JSON.stringify(Object.keys(tools))}.map((name) =>
  [name, async (value) => JSON.parse(await __call(name, JSON.stringify(value)))]));`;

async function quickjsEmscripten(tools) {
  const { getQuickJS, shouldInterruptAfterDeadline } = await import("quickjs-emscripten");
  const engine = await getQuickJS();
  const bridge = bridgeTo(tools);
  return async (code) => {
    const interruptHandler = shouldInterruptAfterDeadline(Date.now() + TIMEOUT_MS);
    const runtime = engine.newRuntime({ memoryLimitBytes: MEMORY_BYTES, interruptHandler });
    const vm = runtime.newContext();
    let wake;
    const call = vm.newFunction("__call", (name, json) => {
      const reply = vm.newPromise();
      tools[vm.getString(name)](JSON.parse(vm.getString(json))).then((value) => {
        vm.newString(JSON.stringify(value)).consume(reply.resolve);
        wake();
      });
      return reply.handle;
    });
    call.consume((handle) => vm.setProp(vm.global, "__call", handle));
    const promise = vm.unwrapResult(vm.evalCode(`${bridge}(async () => {${code}\n})().then(JSON.stringify)`));
    const advance = () => {
      vm.unwrapResult(runtime.executePendingJobs());
      return vm.getPromiseState(promise);
    };
    let state = advance();
    for (; state.type === "pending"; state = advance()) {
      await new Promise((resolve) => {
        wake = resolve;
      });
    }
    const result = JSON.parse(vm.unwrapResult(state).consume(vm.getString));
    for (const owned of [promise, vm, runtime]) owned.dispose();
    return result;
  };
}

async function isolatedVm(tools) {
  const { Isolate, Reference } = (await import(ISOLATED_VM)).default;
  const host = new Reference(async (name, json) => JSON.stringify(await tools[name](JSON.parse(json))));
  const bridge = `const __call = (...args) => $0.apply(null, args, { result: { promise: true } }); ${bridgeTo(tools)}`;
  return async (code) => {
    const isolate = new Isolate({ memoryLimit: MEMORY_BYTES >> 20 });
    const program = `${bridge}return (async () => {${code}\n})().then(JSON.stringify)`;
    const options = { timeout: TIMEOUT_MS, result: { promise: true } };
    const json = await isolate.createContextSync().evalClosure(program, [host], options);
    isolate.dispose();
    return JSON.parse(json);
  };
}

async function run(tools) {
  const { createRunner } = await import("run");
  // By default it fails a program with more than 32 calls out.
  const runner = createRunner({ limits: { timeoutMs: TIMEOUT_MS, maxInFlightBridgeRequests: 128 } });
  return async (source) => (await runner.run({ source, hostFunctions: { codemode: tools } })).value;
}

export const peers = { "quickjs-emscripten": quickjsEmscripten, "isolated-vm": isolatedVm, run };
