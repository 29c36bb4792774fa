// The host's side of docs/guest-abi.md, just enough to drive a compiled program.
import assert from "node:assert/strict";

const TO_GUEST = { clock: 1, settings: 2, start: 3, reply: 4, failure: 5 };
const FROM_GUEST = { 1: "print", 2: "query", 3: "call", 4: "finish", 5: "fail" };
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function words(...values) {
  const bytes = Buffer.alloc(4 * values.length);
  for (const [i, value] of values.entries()) bytes.writeUInt32LE(value, 4 * i);
  return bytes;
}

export function frame(kind, id, payload) {
  const bytes = Buffer.from(payload);
  return Buffer.concat([words(kind, id, bytes.length), bytes]);
}

export const reply = (call, value) => frame(TO_GUEST.reply, call.id, JSON.stringify(value));
export const failure = (call, details) => frame(TO_GUEST.failure, call.id, JSON.stringify(details));

/** Gives each event's outcome as `{ stdout, calls, resultText, result, fail, trapped }`. */
export class Guest {
  #exports;
  #outbox;

  constructor(module) {
    this.#exports = new WebAssembly.Instance(module, {}).exports;
    this.#outbox = this.#exports.belljar_v1_outbox();
  }

  get memoryBytes() {
    return this.#exports.memory.buffer.byteLength;
  }

  start(input = null, { inputText = JSON.stringify(input), printBytes = 1 << 20, jsonDepth = 128 } = {}) {
    const settings = Buffer.concat([words(printBytes, jsonDepth), Buffer.alloc(32)]);
    return this.send(frame(TO_GUEST.settings, 0, settings), frame(TO_GUEST.start, 0, inputText));
  }

  send(...frames) {
    const event = Buffer.concat([frame(TO_GUEST.clock, 0, Buffer.alloc(8)), ...frames]);
    const address = this.#exports.belljar_v1_alloc(event.length);
    event.copy(this.#memory(), address);
    let trapped = false;
    try {
      this.#exports.belljar_v1_event(address, event.length);
    } catch (error) {
      if (!(error instanceof WebAssembly.RuntimeError)) throw error;
      trapped = true;
    }
    return { ...this.#drainOutbox(), trapped };
  }

  #memory() {
    return Buffer.from(this.#exports.memory.buffer);
  }

  #drainOutbox() {
    const memory = this.#memory();
    let at = memory.readUInt32LE(this.#outbox);
    const end = at + memory.readUInt32LE(this.#outbox + 4);
    memory.writeUInt32LE(0, this.#outbox + 4);
    const outcome = { stdout: "", calls: [] };
    while (at < end) {
      const payload = memory.subarray(at + 12, at + 12 + memory.readUInt32LE(at + 8));
      addFrame(outcome, FROM_GUEST[memory.readUInt32LE(at)], memory.readUInt32LE(at + 4), payload);
      at += 12 + payload.length;
    }
    assert.equal(at, end, "the outbox holds whole frames");
    return outcome;
  }
}

function addFrame(outcome, kind, id, payload) {
  assert.ok(kind, "the frame's kind is known");
  if (kind === "print") {
    outcome.stdout += utf8.decode(payload);
  } else if (kind === "finish") {
    outcome.resultText = utf8.decode(payload);
    outcome.result = JSON.parse(outcome.resultText);
  } else if (kind === "fail") {
    outcome.fail = JSON.parse(utf8.decode(payload));
  } else {
    const nameEnd = 4 + payload.readUInt32LE(0);
    const name = utf8.decode(payload.subarray(4, nameEnd));
    outcome.calls.push({ kind, id, name, args: JSON.parse(utf8.decode(payload.subarray(nameEnd))) });
  }
}
