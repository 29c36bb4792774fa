// A Worker whose runs wait for each other. Each request's body is how many should wait at once.
import { createBelljar } from "belljar";

const POLL_MS = 50;
const PATIENCE_MS = 15_000;
let [jar, waiting, most] = [undefined, 0, 0];

async function gather({ count }) {
  most = Math.max(most, ++waiting);
  for (let ms = 0; most < count && ms < PATIENCE_MS; ms += POLL_MS) await scheduler.wait(POLL_MS);
  waiting--;
  return most;
}

const code = `const mine = { luck: Math.random() };
const [{ luck }, most] = [await codemode.echo(mine), await codemode.gather({ count: input })];
return luck === mine.luck && most;`;

export default {
  async fetch(request) {
    const annotations = { readOnlyHint: true };
    const tools = { gather: { annotations, execute: gather }, echo: { annotations, execute: (args) => args } };
    jar ??= createBelljar({ tools });
    const { result, error } = await (await jar).execute({ code, input: await request.json() });
    return Response.json(error ?? result);
  },
};
