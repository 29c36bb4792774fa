// MCP on standard input and output.
import { announce } from "./catalog.js";
import { configure } from "./configure.js";
import type { Command } from "./flags.js";
import { stopSignal } from "./signals.js";

/** Unlike `readline`, this splits at line feeds alone: JSON may hold U+2028 as it is. */
async function* lines(stream: NodeJS.ReadStream): AsyncGenerator<string> {
  let started = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const [first = "", ...rest] = String(chunk).split("\n");
    started += first;
    for (const next of rest) {
      yield started;
      started = next;
    }
  }
  yield started;
}

export const stdio: Command = {
  summary: "Serve MCP on standard input and output.",
  flags: [],
  async start(flags) {
    const jar = await configure(flags);
    announce(jar);
    const answering = new Set<Promise<unknown>>();
    const converse = async () => {
      for await (const line of lines(process.stdin)) {
        if (line.trim() === "") continue;
        const answer: Promise<unknown> = jar
          .messageText(line)
          .then((reply) => reply !== null && process.stdout.write(`${reply}\n`), console.error)
          .finally(() => answering.delete(answer));
        answering.add(answer);
      }
      // A client that pipes its requests in has closed its end long before they are answered.
      await Promise.all(answering);
    };
    await Promise.race([converse(), stopSignal()]);
    await jar.close();
    return 0;
  },
};
