// The mirror's files. The core decides what to write; this keeps every access inside the folder.
import { randomUUID } from "node:crypto";
import { lstat, mkdir, readFile, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { HostFolder } from "#core";

const unlessMissing = (error: unknown) => (Object(error).code === "ENOENT" ? undefined : Promise.reject(error));

export function mirrorFolder(folder: string): HostFolder {
  const root = resolve(folder);

  /** Refuses a path with a link anywhere along it. */
  async function read(path: string): Promise<string | undefined> {
    let place = root;
    for (const part of path.split("/")) {
      place = join(place, part);
      const found = await lstat(place).catch(unlessMissing);
      if (!found) return undefined;
      if (!found.isFile() && !found.isDirectory()) throw new Error(`${part} is a link or a device, and is left alone`);
    }
    return readFile(place, "utf8").catch(unlessMissing);
  }

  return {
    read: async (path) => JSON.stringify((await read(path)) ?? null),
    async replace(path, old, text) {
      const [file, there] = [join(root, path), await read(path)];
      // Another process that shares the mirror may have been first.
      if (there === text) return "null";
      if (there !== old) throw new Error("it changed while it was being replaced");
      if (text === undefined) {
        await rm(file, { force: true });
        if (dirname(file) !== root) await rmdir(dirname(file)).catch(() => {});
        return "null";
      }
      // Renaming is atomic, and does not write through a hard link.
      const draft = join(dirname(file), `.belljar-${randomUUID()}`);
      await mkdir(dirname(file), { recursive: true });
      await writeFile(draft, text, { flag: "wx" });
      await rename(draft, file).finally(() => rm(draft, { force: true }));
      return "null";
    },
  };
}
