import { visible } from "../shared/visible.js";

export function print(lines: string[]): void {
  process.stdout.write(lines.map((line) => `${visible(line)}\n`).join(""));
}
