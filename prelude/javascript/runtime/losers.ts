// Which outstanding work a finished program has walked away from.
//
// A program's result waits for its calls, so that a forgotten `await` loses neither an effect nor an error. That
// must not include the losers of a race. Nothing shows which work stands behind a promise, so a race that is decided
// before the program returns beats all that had begun before it, and whatever that work goes on to start. One that is
// decided later is in a chain that nobody awaits, beside others like it, so it beats only the calls that it was given.

export interface Work {
  /** That of the work that it follows from. What follows from a race's decision has a new one. */
  readonly round: number;
  readonly promise?: Promise<unknown>;
}

let lastRound = 0;
let round = 0;
let firstWantedRound = 0;
let hasReturned = false;
const undecided = new Set<Work>();
const beaten = new WeakSet<object>();

export const currentRound = (): number => round;

const isBeaten = ({ promise }: Work): boolean => promise !== undefined && beaten.has(promise);

export const isLoser = (work: Work): boolean => work.round < firstWantedRound || isBeaten(work);

export const hasUndecidedRace = (): boolean => undecided.size > 0 && [...undecided].some((race) => !isBeaten(race));

/** Notes that what runs next follows from `work`. */
export function resume(work: Work): void {
  round = work.round;
}

/** A race that began before one that the program itself awaited is taken to be among that one's losers. */
export function noteReturn(): void {
  hasReturned = true;
  firstWantedRound = Math.max(firstWantedRound, round);
  if (undecided.size > 0) for (const race of undecided) if (race.round < round) undecided.delete(race);
}

/** The program goes on, to await the promises in its result. */
export function noteAwaiting(): void {
  hasReturned = false;
}

/** `Promise.all` is a race only once it fails. */
function watch(combined: Promise<unknown>, entrants: unknown[], isAll: boolean): Promise<unknown> {
  const roundAtStart = lastRound;
  function decide(): void {
    const isWanted = undecided.delete(race) || !hasReturned || !isLoser(race);
    if (!hasReturned) firstWantedRound = Math.max(firstWantedRound, roundAtStart + 1);
    for (const entrant of entrants) if (entrant instanceof Promise) beaten.add(entrant);
    round = isWanted ? ++lastRound : race.round;
  }
  function fail(error: unknown): never {
    decide();
    throw error;
  }
  const race = { round, promise: isAll ? combined.catch(fail) : combined.finally(decide) };
  if (!isAll && !(hasReturned && isLoser(race))) undecided.add(race);
  return race.promise;
}

for (const name of ["race", "any", "all"] as const) {
  const original = Promise[name] as (values: Iterable<unknown>) => Promise<unknown>;
  Object.defineProperty(Promise, name, {
    value(this: unknown, values: Iterable<unknown>) {
      return watch(original.call(this, values), Array.isArray(values) ? values.slice() : [], name === "all");
    },
  });
}
