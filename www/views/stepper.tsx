// A past run, one event at a time: what the program was told, and what it asked for next.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Json } from "../../hosts/shared/types.js";
import { Card, Some } from "../parts/basics.js";
import { formatFuel, formatMs } from "../parts/format.js";
import { Tree } from "../parts/tree.js";
import type { Journal } from "../state/journal.js";

function Column({
  title,
  entries,
  none,
}: {
  title: string;
  entries: [string, Json | undefined][];
  none: string;
}): VNode {
  return (
    <div>
      <h3>{title}</h3>
      {entries.length === 0 && <p class="muted">{none}</p>}
      <Some items={entries} step={20}>
        {([label, value], at) => (
          <div key={at} class="entry">
            <code>{label}</code>
            {value !== undefined && <Tree value={value} />}
          </div>
        )}
      </Some>
    </div>
  );
}

export function Stepper({ journal: { origin, steps } }: { journal: Journal }): VNode | null {
  const [wanted, setAt] = useState(0);
  const at = Math.min(wanted, steps.length - 1);
  if (at < 0) return null;
  const names = new Map(steps.slice(0, at).flatMap(({ calls }) => calls.map(({ id, name }) => [id, name] as const)));
  const told = steps[at].told.flatMap(({ reply, failure, wake }): [string, Json | undefined][] => {
    if (reply) return [[`${names.get(reply.id)} replied`, reply.value]];
    if (failure) return [[`${names.get(failure.id)} failed`, failure.error]];
    return wake ? [["A timer went off", undefined]] : [];
  });
  return (
    <Card
      title="Step through"
      aside={
        <span role="status">
          Step {at + 1} of {steps.length} · +{formatMs(steps[at].at - steps[0].at)} · {formatFuel(steps[at].fuel)} fuel
        </span>
      }
    >
      <div class="row">
        <button type="button" onClick={() => setAt(Math.max(0, at - 1))}>
          Back
        </button>
        <input
          type="range"
          class="grow"
          aria-label="Step"
          min={1}
          max={steps.length}
          value={at + 1}
          onInput={(event) => setAt(event.currentTarget.valueAsNumber - 1)}
        />
        <button type="button" onClick={() => setAt(Math.min(steps.length - 1, at + 1))}>
          Next
        </button>
      </div>
      <div class="columns" key={at}>
        <Column title="It was told" entries={at === 0 ? [["input", origin.input]] : told} none="Nothing" />
        <Column title="It then called" entries={steps[at].calls.map(({ name, args }) => [name, args])} none="Nothing" />
      </div>
    </Card>
  );
}
