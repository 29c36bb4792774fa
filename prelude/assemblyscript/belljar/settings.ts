/** How many more bytes of output the host will keep. */
export let printBytesLeft: usize = 0;
export let jsonDepth: i32 = 0;

export function readSettings(payload: usize): void {
  printBytesLeft = load<u32>(payload);
  jsonDepth = <i32>min(load<u32>(payload, 4), <u32>i32.MAX_VALUE);
}

export function spendPrintBytes(bytes: usize): void {
  printBytesLeft -= min(bytes, printBytesLeft);
}
