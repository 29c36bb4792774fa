// The mirror's files. The core decides what to write; this keeps every access inside the folder.
import { lstat, mkdir, readFile, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { HostFolder } from "#core";

/** Far more than a file of the workspace may hold. */
const UNREAD_BYTES = 4 << 20;

const unlessMissing = (error: unknown) =>
  ["ENOENT", "ENOTDIR"].includes(Object(error).code) ? undefined : Promise.reject(error);

export function mirrorFolder(folder: string): HostFolder {
  const root = resolve(folder);

  /** A folder is no file. Refuses a path with a link anywhere along it. */
  async function read(path: string): Promise<string | undefined> {
    let [place, isFile] = [root, false];
    for (const part of path.split("/")) {
      place = join(place, part);
      const found = await lstat(place).catch(unlessMissing);
      if (!found) return undefined;
      isFile = found.isFile();
      if (!isFile && !found.isDirectory()) throw new Error(`${part} is a link or a device, and is left alone`);
      if (isFile && found.size > UNREAD_BYTES) throw new Error(`${part} is too large to be main's, so it is kept`);
    }
    return isFile ? readFile(place, "utf8").catch(unlessMissing) : undefined;
  }

  async function expect(path: string, old: string | undefined): Promise<void> {
    if ((await read(path)) !== old) throw new Error("it changed while it was being replaced");
  }

  async function remove(path: string): Promise<void> {
    await rm(join(root, path), { force: true });
    // Only an empty folder can be removed.
    for (let parent = dirname(path); parent !== "."; parent = dirname(parent)) {
      await rmdir(join(root, parent)).catch(() => {});
    }
  }

  /** Renaming is atomic, and does not write through a hard link. */
  async function write(path: string, old: string | undefined, text: string): Promise<void> {
    const file = join(root, path);
    const draft = join(dirname(file), `.belljar-${crypto.randomUUID()}`);
    await mkdir(dirname(file), { recursive: true });
    try {
      await writeFile(draft, text, { flag: "wx" });
      // As late as can be, to leave an editor the least time to save in between.
      await expect(path, old);
      await rename(draft, file);
    } catch (error) {
      await rm(draft, { force: true });
      // The system's message has the draft's name, and so would be news every time.
      throw Object(error).code ? new Error(`it can't be written (${Object(error).code})`) : error;
    }
  }

  return {
    read: async (path) => JSON.stringify((await read(path)) ?? null),
    async replace(path, old, text) {
      await expect(path, old);
      await (text === undefined ? remove(path) : write(path, old, text));
      return "null";
    },
  };
}
