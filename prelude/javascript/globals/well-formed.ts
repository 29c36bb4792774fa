/** The value as a string, with each lone surrogate replaced by U+FFFD. */
export function wellFormed(value: unknown): string {
  // The engine has this method; the ES2023 typings don't.
  return (`${value}` as string & { toWellFormed(): string }).toWellFormed();
}
