// Lets one process tell that another, which shared its state folder, has ended.

/** A process id means something only within one machine, and on Linux within one namespace. */
function place(): string {
  const [{ hostname }, { readlinkSync }] = [process.getBuiltinModule("node:os"), process.getBuiltinModule("node:fs")];
  try {
    return `${hostname()} ${readlinkSync("/proc/self/ns/pid")} `;
  } catch {
    return `${hostname()} `;
  }
}

const PLACE = place();

export const processName = PLACE + process.pid;

export function hasEnded(name: string): boolean {
  if (!name.startsWith(PLACE)) return false;
  try {
    // Signal 0 sends nothing.
    return !process.kill(Number(name.slice(PLACE.length)), 0);
  } catch (error) {
    return Object(error).code === "ESRCH";
  }
}
