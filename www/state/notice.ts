// One passing message at a time, which screen readers announce.
import { signal } from "@preact/signals";
import { messageOf } from "../../hosts/shared/tools.js";

const SHOWN_MS = 8_000;

export const notice = signal("");
let timer: ReturnType<typeof setTimeout> | undefined;

export function notify(text: string): void {
  notice.value = text;
  clearTimeout(timer);
  timer = setTimeout(() => (notice.value = ""), SHOWN_MS);
}

export const complain = (thrown: unknown): void => notify(messageOf(thrown));
