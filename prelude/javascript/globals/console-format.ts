import { inspect } from "./inspect";

const plain = (value: unknown): string => (typeof value === "string" ? value : inspect(value));

function substitute(letter: string, value: unknown): string {
  try {
    switch (letter) {
      case "s":
        return plain(value);
      case "d":
        return inspect(typeof value === "bigint" ? value : Number(value));
      case "i":
        return inspect(typeof value === "bigint" ? value : Number.parseInt(String(value), 10));
      case "f":
        return inspect(Number.parseFloat(String(value)));
      case "j":
        return String(JSON.stringify(value));
      case "c":
        return "";
      default:
        return inspect(value);
    }
  } catch {
    // A value that can't be converted is still worth seeing, and logging must not fail.
    return inspect(value);
  }
}

/** The text of `console.log(...values)`. */
export function formatValues(values: unknown[]): string {
  const first = values[0];
  if (values.length < 2 || typeof first !== "string" || !first.includes("%")) return values.map(plain).join(" ");
  const rest = values.slice(1);
  const head = first.replace(/%([sdifoOjc%])/g, (directive, letter: string) => {
    if (letter === "%") return "%";
    return rest.length > 0 ? substitute(letter, rest.shift()) : directive;
  });
  return [head, ...rest.map(plain)].join(" ");
}
