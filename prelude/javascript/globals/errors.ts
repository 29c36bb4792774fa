import { defineHidden } from "./define";

/** Stands in for a DOMException, which programs tell apart by name. */
export function namedError(name: string, message: string): Error {
  const error = new Error(message);
  defineHidden(error, { name });
  return error;
}
