// Preloaded into the tests' processes. Most end within seconds, long before V8's optimising has repaid its cost.
const V8_FLAGS = "--wasm-tiering-budget=1000000000 --wasm-lazy-validation";

// Later versions have no such flag.
const forJavaScript = process.version.startsWith("v20.") ? " --interrupt-budget=1000000" : "";
require("node:v8").setFlagsFromString(V8_FLAGS + forJavaScript);

module.exports = { V8_FLAGS };
