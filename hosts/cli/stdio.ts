// MCP on standard input and output.
import { setMaxListeners } from "node:events";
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
    const hangup = new AbortController();
    const send = (message: string) => process.stdout.write(`${message}\n`);
    setMaxListeners(0, hangup.signal);
    const converse = async () => {
      for await (const line of lines(process.stdin)) {
        if (line.trim() === "") continue;
        const answer: Promise<unknown> = jar
          .messageText(line, { send, signal: hangup.signal })
          .then((reply) => reply !== null && send(reply), console.error)
          .finally(() => answering.delete(answer));
        answering.add(answer);
      }
      // A client that pipes its requests in has closed its end long before they are answered.
      hangup.abort();
      await Promise.all(answering);
    };
    await Promise.race([converse(), stopSignal()]);
    await jar.close();
    return 0;
  },
};
