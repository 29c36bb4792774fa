// Keeps a guest's frames small enough for the main thread's stack.

/**
 * Node 20 optimises a huge function, such as QuickJS's interpreter, with a cheap register allocator that makes its
 * frame six times as large. A Worker's stack has room for that, but the main thread's ends before the guest's own count.
 * The flag holds for the whole process, and slows the start of every Worker, so it is only for inline jars.
 */
export function keepFramesSmall(): void {
  if (!process.versions.node.startsWith("20.")) return;
  process.getBuiltinModule("node:v8").setFlagsFromString("--no-turbo-use-mid-tier-regalloc-for-huge-functions");
}
