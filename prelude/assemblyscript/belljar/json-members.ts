import { OBJECT, TOTAL_OVERHEAD } from "rt/common";
import { Json } from "./json";

/** Up to this many keys, a scan is faster and smaller than a hash table. */
const MAX_SCANNED_KEYS = 16;

/** An object's members, in the order in which their keys first appeared. */
@final
export class Members {
  readonly names: string[] = new Array<string>();
  readonly values: Json[] = new Array<Json>();
  private positions: Map<string, i32> | null = null;
  // Programs get copies, so that sorting one can't part keys from values. The copies are kept until the
  // next change, so that `keys[i]` in a loop is not quadratic.
  private namesCopy: string[] | null = null;
  private valuesCopy: Json[] | null = null;

  /** The key's position, or -1. */
  find(key: string): i32 {
    const positions = this.positions;
    if (positions) return positions.has(key) ? positions.get(key) : -1;
    const names = this.names;
    const bytes = (<u32>key.length) << 1;
    for (let i = names.length - 1; i >= 0; i--) {
      // Addresses keep the loop off the collector's stack; nothing is allocated in it.
      const name = load<usize>(names.dataStart + ((<usize>i) << 2));
      if (name === changetype<usize>(key)) return i;
      if (changetype<OBJECT>(name - TOTAL_OVERHEAD).rtSize === bytes && changetype<string>(name) === key) return i;
    }
    return -1;
  }

  put(key: string, value: Json): void {
    this.valuesCopy = null;
    const position = this.find(key);
    if (position >= 0) {
      this.values[position] = value;
      return;
    }
    this.namesCopy = null;
    this.values.push(value);
    if (this.names.push(key) > MAX_SCANNED_KEYS) this.indexNewKeys();
  }

  copyOfNames(): string[] {
    if (!this.namesCopy) this.namesCopy = this.names.slice(0, i32.MAX_VALUE);
    return changetype<string[]>(this.namesCopy);
  }

  copyOfValues(): Json[] {
    if (!this.valuesCopy) this.valuesCopy = this.values.slice(0, i32.MAX_VALUE);
    return changetype<Json[]>(this.valuesCopy);
  }

  private indexNewKeys(): void {
    let positions = this.positions;
    if (!positions) {
      positions = new Map<string, i32>();
      this.positions = positions;
    }
    for (let i = positions.size; i < this.names.length; i++) positions.set(this.names[i], i);
  }
}
