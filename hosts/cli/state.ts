import { homedir } from "node:os";
import { join } from "node:path";

/** Where the platform keeps a user's application data. */
export function defaultStateFolder(): string {
  const { XDG_DATA_HOME, LOCALAPPDATA } = process.env;
  if (XDG_DATA_HOME) return join(XDG_DATA_HOME, "belljar");
  if (process.platform === "win32") return join(LOCALAPPDATA || join(homedir(), "AppData", "Local"), "belljar");
  return join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".local/share", "belljar");
}
