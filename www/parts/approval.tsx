// The question of a paused run. Arguments are shown whole, because they are what is sent.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { stringifyJson } from "../../hosts/shared/json.js";
import type { Approval, Pause } from "../../hosts/shared/types.js";
import { visible } from "../../hosts/shared/visible.js";
import { complain } from "../state/notice.js";
import { Card } from "./basics.js";
import { counted } from "./format.js";

export type Answer = (runId: string, approval: Approval) => Promise<void>;

export function Question({ pause: { runId, pauseId, calls }, onAnswer }: { pause: Pause; onAnswer: Answer }): VNode {
  const [ticked, setTicked] = useState(calls.map(() => true));
  const [isSending, setSending] = useState(false);
  const send = (decision: Approval["decision"]) => {
    setSending(true);
    void onAnswer(runId, { pauseId, decision })
      .catch(complain)
      .finally(() => setSending(false));
  };
  const count = ticked.filter(Boolean).length;
  return (
    <Card title="Waiting for your approval" tone="wait" aside={counted(calls.length, "call")}>
      <div class="question">
        {calls.map(({ id, name, args }, at) => (
          <label key={id}>
            <input type="checkbox" checked={ticked[at]} onChange={() => setTicked(ticked.with(at, !ticked[at]))} />
            <code>
              <b>{visible(name)}</b> {visible(stringifyJson(args))}
            </code>
          </label>
        ))}
      </div>
      <div class="row">
        <button type="button" class="primary" disabled={isSending || count === 0} onClick={() => send(ticked)}>
          {count === calls.length ? "Approve all" : `Approve ${count}, reject ${calls.length - count}`}
        </button>
        <button type="button" disabled={isSending} onClick={() => send(false)}>
          Reject all
        </button>
      </div>
    </Card>
  );
}
