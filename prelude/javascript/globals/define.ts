/** Defines members as built-ins are: writable, configurable and not enumerable. */
export function defineHidden(target: object, members: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(members)) {
    Object.defineProperty(target, name, { value, writable: true, configurable: true, enumerable: false });
  }
}
