// Values that survive a reload. Each is stored as `{ version, value }`.
import { type Signal, signal } from "@preact/signals";
import { notify } from "./notice.js";

const VERSION = 1;

function read(key: string): unknown {
  try {
    const stored = JSON.parse(localStorage.getItem(key) ?? "null");
    return stored?.version === VERSION ? stored.value : undefined;
  } catch {
    return undefined;
  }
}

/** `forStorage` leaves out what must stay in memory. Nothing is written until the value changes. */
export function kept<T>(name: string, initial: T, forStorage = (value: T): T => value): Signal<T> {
  const key = `belljar.${name}`;
  const stored = read(key);
  const state = signal(typeof stored === typeof initial && stored !== null ? (stored as T) : initial);
  let isFirst = true;
  state.subscribe((value) => {
    try {
      if (!isFirst) localStorage.setItem(key, JSON.stringify({ version: VERSION, value: forStorage(value) }));
    } catch {
      notify("The browser would not save your work, so a reload will lose the latest of it.");
    }
    isFirst = false;
  });
  return state;
}
