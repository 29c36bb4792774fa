// Hand-made guests, for tests that need no compiler. See docs/guest-abi.md.
import loadWabt from "wabt";

const wabt = await loadWabt();

export const wat = (text) => Buffer.from(wabt.parseWat("test.wat", text).toBinary({}).buffer);

const u32 = (...values) => Buffer.from(Uint32Array.from(values).buffer);
const frame = (kind, id, payload) => Buffer.concat([u32(kind, id, payload.length), payload]);

export const print = (text) => frame(1, 0, Buffer.from(text));
export const finish = (result) => frame(4, 0, Buffer.from(JSON.stringify(result)));
export const query = (id, name, args = {}) =>
  frame(2, id, Buffer.concat([u32(Buffer.byteLength(name)), Buffer.from(name + JSON.stringify(args))]));
/** Ends the run with the error of a call that failed. */
export const failWith = (id) => frame(5, id, Buffer.from('{"message":"the call did not fail"}'));

export const ENDLESS_LOOP = "(loop $again (br $again))";

/** Each list is what the guest does at one event: it writes the frames, then runs any instructions given as text. */
export function guest(...events) {
  let address = 8;
  const segments = [];
  const branches = events.map((steps, index) => {
    const frames = Buffer.concat(steps.filter(Buffer.isBuffer));
    const start = address;
    address += frames.length;
    segments.push(`(data (i32.const ${start}) "${frames.toString("hex").replace(/../g, "\\$&")}")`);
    return `(if (i32.eq (global.get $seen) (i32.const ${index})) (then
      (i32.store (i32.const 0) (i32.const ${start}))
      (i32.store (i32.const 4) (i32.const ${frames.length}))
      ${steps.filter((step) => typeof step === "string").join(" ")}))`;
  });
  return wat(`(module
    (memory (export "memory") 2)
    (global $seen (mut i32) (i32.const 0))
    ${segments.join("\n")}
    (func (export "belljar_v1_outbox") (result i32) (i32.const 0))
    (func (export "belljar_v1_alloc") (param i32) (result i32) (i32.const 65536))
    (func (export "belljar_v1_event") (param i32 i32)
      ${branches.join("\n")}
      (global.set $seen (i32.add (global.get $seen) (i32.const 1)))))`);
}

export const HELLO = guest([print("hi\n"), finish(42)]);
export const HELLO_OUTCOME = { stdout: "hi\n", result: 42 };
export const WITH_IMPORTS = wat('(module (import "env" "readFile" (func)) (import "wasi" "clock" (func)))');

/** Calls one tool, and gives "done" whatever it answers. */
export const callOnce = (name, args) => guest([query(1, name, args)], [finish("done")]);

/** A module as the arguments of `code_execute`. */
export const asArguments = (module) => ({ code: module.toString("base64"), language: "wasm" });
