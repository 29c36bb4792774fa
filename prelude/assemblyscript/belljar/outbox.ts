// The frames for the host. This file passes addresses, never managed values, so it needs no room on the
// collector's stack and still works when that stack has overflowed.

export const enum Frame {
  Print = 1,
  Query = 2,
  Call = 3,
  Finish = 4,
  Fail = 5,
}

export const FRAME_HEADER_BYTES: usize = 12;

/** The address of the buffer, then the length of the whole frames in it. */
export const outboxRecord = memory.data(8, 4);

export let buffer: usize = 0;
/** The offset of the next byte to write. */
export let cursor: usize = 0;
let capacity: usize = 0;

/** Starts writing after the last whole frame, dropping any unfinished one. */
export function beginScratch(): void {
  cursor = load<u32>(outboxRecord, 4);
}

export function beginFrame(kind: Frame, id: u32): void {
  beginScratch();
  const header = claim(FRAME_HEADER_BYTES);
  store<u32>(header, kind);
  store<u32>(header, id, 4);
}

export function endFrame(): void {
  const start = <usize>load<u32>(outboxRecord, 4);
  store<u32>(buffer + start, cursor - start - FRAME_HEADER_BYTES, 8);
  store<u32>(outboxRecord, cursor, 4);
}

/** Appends room for `bytes`. The address that it returns holds only until the next write. */
export function claim(bytes: usize): usize {
  const start = cursor;
  cursor += bytes;
  if (cursor > capacity) {
    const wanted = cursor + (cursor >> 1) + 1024;
    buffer = buffer ? heap.realloc(buffer, wanted) : heap.alloc(wanted);
    capacity = wanted;
    store<u32>(outboxRecord, buffer);
  }
  return buffer + start;
}

export function writeByte(byte: u32): void {
  store<u8>(claim(1), byte);
}
