// Which outstanding work a finished program has walked away from.
//
// A program's result waits for its calls, so that a forgotten `await` loses neither an effect nor an error. That
// must not include the losers of a race. Nothing shows which promises a race was waiting on, so everything that is
// out when one is decided counts as a loser, and so does whatever that work goes on to start.

export interface Work {
  /** How many races had been decided when it began, or -1 if a loser began it. */
  readonly round: number;
}

let round = 0;
let isResumingLoser = false;

export const currentRound = (): number => (isResumingLoser ? -1 : round);

export const isLoser = (work: Work): boolean => work.round < round;

function decideRace(): void {
  round += 1;
}

/** Notes that what runs next follows from `work`. */
export function resume(work: Work): void {
  isResumingLoser = isLoser(work);
}

function decideByFailure(error: unknown): never {
  decideRace();
  throw error;
}

for (const name of ["race", "any", "all"] as const) {
  const original = Promise[name] as (values: Iterable<unknown>) => Promise<unknown>;
  Object.defineProperty(Promise, name, {
    value(this: unknown, values: Iterable<unknown>) {
      const combined = original.call(this, values);
      return name === "all" ? combined.catch(decideByFailure) : combined.finally(decideRace);
    },
  });
}
