// Preloaded into the tests' processes. Most end within seconds, long before V8's optimising has repaid its cost.
const childProcess = require("node:child_process");

const V8_FLAGS = "--wasm-tiering-budget=1000000000 --wasm-lazy-validation";

// Later versions have no such flag.
const forJavaScript = process.version.startsWith("v20.") ? " --interrupt-budget=1000000" : "";
require("node:v8").setFlagsFromString(V8_FLAGS + forJavaScript);

// The compiler's process and MCP's stdio servers inherit no NODE_OPTIONS.
const { spawn } = childProcess;
childProcess.spawn = (command, args, options) => {
  const needsFlags = command === process.execPath && options?.env && !options.env.NODE_OPTIONS;
  return spawn(command, needsFlags ? ["--require", __filename, ...args] : args, options);
};

module.exports = { V8_FLAGS };
