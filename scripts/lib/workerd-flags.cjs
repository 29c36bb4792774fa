// Preloaded into `wrangler dev`, to start workerd with a V8 flag. This version of miniflare has no setting for that.
//
// On two cores V8 has one background thread. It can be left waiting for a collection in an idle Worker, such as the
// compiler, while a busy Worker spins until that thread has swept for it. Without background sweeping nothing spins.
const Module = require("node:module");

const FLAG = "--single-threaded-gc";
const MINIFLARE = /[\\/]miniflare[\\/]dist[\\/]src[\\/]index\.js$/;
const PLACE = "function serializeConfig(config) {";

const compile = Module.prototype._compile;
Module.prototype._compile = function (source, file, ...rest) {
  if (!MINIFLARE.test(file)) return compile.call(this, source, file, ...rest);
  if (!source.includes(PLACE)) throw new Error("miniflare has changed. Update scripts/lib/workerd-flags.cjs.");
  const patched = source.replace(PLACE, `${PLACE} config = { ...config, v8Flags: ["${FLAG}"] };`);
  return compile.call(this, patched, file, ...rest);
};
