// The module's exports: docs/guest-abi.md, version 1.
import { main } from "../../code";
import { readJson } from "./json-reader";
import { FRAME_HEADER_BYTES, outboxRecord } from "./outbox";
import { Run } from "./run";
import { readSettings } from "./settings";

const SETTINGS: u32 = 2;
const START: u32 = 3;
const REPLY: u32 = 4;
const FAILURE: u32 = 5;

// hosts/compiler/ defines this as the module's top-level code, which also sets up the garbage collector.
// Nothing managed may be allocated before it runs.
declare function runTopLevel(): void;

let current: Run | null = null;

export function belljar_v1_outbox(): usize {
  return outboxRecord;
}

export function belljar_v1_alloc(length: usize): usize {
  return heap.alloc(length);
}

export function belljar_v1_event(address: usize, length: usize): void {
  let frame = address;
  while (frame < address + length) {
    const payload = frame + FRAME_HEADER_BYTES;
    const payloadLength = <usize>load<u32>(frame, 8);
    handleFrame(load<u32>(frame), load<u32>(frame, 4), payload, payloadLength);
    frame = payload + payloadLength;
  }
  heap.free(address);
}

function handleFrame(kind: u32, id: u32, payload: usize, length: usize): void {
  if (kind === SETTINGS) {
    readSettings(payload);
  } else if (kind === START) {
    runTopLevel();
    const run = new Run(readJson(payload, length));
    current = run;
    main(run);
  } else if (kind === REPLY || kind === FAILURE) {
    const run = current;
    if (run === null || run.__finished) return;
    run.__receive(id, kind === REPLY, readJson(payload, length));
    main(run);
  }
}
