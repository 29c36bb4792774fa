// Twenty sessions land at once. Each adds a file, and half of them also change their own line of a shared one.
import assert from "node:assert/strict";
import { constants } from "./parties.mjs";

/** `open` begins the session with that number. */
export async function crowd(open, count = 20) {
  const numbers = [...Array(count).keys()];
  const shares = (number) => number % 2 === 1;
  const shared = (isDone) => constants(numbers.map((number) => (shares(number) && isDone(number) ? number : 0)));
  const sessions = await Promise.all(numbers.map(open));
  const landing = (answer) => Number(answer.match(/Landed on main as #(\d+)/)[1]);
  const first = landing(await sessions[0].land({ "crowd/shared.ts": shared(() => false) }));
  const own = (number) => `export const testMine = () => ${number};\n`;
  const prepare = async (session, number) => {
    await session.view("crowd/shared.ts");
    const line = shares(number) && { "crowd/shared.ts": shared((other) => other === number) };
    await session.commit({ [`crowd/${number}.ts`]: own(number), ...line });
  };
  await Promise.all(sessions.map(prepare));

  const merge = async (session, number) =>
    number % 4 < 2 ? session.merge("Join") : session.does("job", { id: await session.start("Join"), wait: true });
  const landings = (await Promise.all(sessions.map(merge))).map(landing);
  assert.deepEqual(
    landings.sort((a, b) => a - b),
    numbers.map((number) => first + 1 + number),
  );
  const [reader] = sessions;
  assert.equal(
    await reader.view("crowd/shared.ts"),
    shared(() => true),
  );
  for (const number of numbers) assert.equal(await reader.view(`crowd/${number}.ts`), own(number));
  assert.doesNotMatch(await reader.does("status"), /crowd|mirror/);
  return shared(() => true);
}
