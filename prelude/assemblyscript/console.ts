// Takes the place of the standard library's console, whose functions are imports.
import { print } from "./belljar/print";

export namespace console {
  export function log<T>(value: T): void {
    print<T>(value);
  }

  export function debug<T>(value: T): void {
    print<T>(value);
  }

  export function info<T>(value: T): void {
    print<T>(value);
  }

  export function warn<T>(value: T): void {
    print<T>(value);
  }

  export function error<T>(value: T): void {
    print<T>(value);
  }
}
