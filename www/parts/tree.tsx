// A JSON value that opens level by level. What is closed is not rendered.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { stringifyJson } from "../../hosts/shared/json.js";
import type { Json } from "../../hosts/shared/types.js";
import { visible } from "../../hosts/shared/visible.js";
import { Some } from "./basics.js";
import { counted } from "./format.js";

function Branch({ name, value, depth }: { name?: string; value: Json; depth: number }): VNode {
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  const [isOpen, setOpen] = useState(depth === 0 || (depth === 1 && entries.length <= 4));
  const label = name !== undefined && <span class="key">{visible(name)}: </span>;
  if (entries.length === 0) {
    return (
      <div class="leaf">
        {label}
        <span class={typeof value}>{visible(stringifyJson(value))}</span>
      </div>
    );
  }
  const size = Array.isArray(value)
    ? `[ ${counted(entries.length, "item")} ]`
    : `{ ${counted(entries.length, "key")} }`;
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {label}
        <span class="muted">{size}</span>
      </summary>
      {isOpen && (
        <div class="children">
          <Some items={entries} step={100}>
            {([key, item]) => <Branch key={key} name={key} value={item} depth={depth + 1} />}
          </Some>
        </div>
      )}
    </details>
  );
}

export const Tree = ({ value }: { value: Json }): VNode => (
  <div class="tree">
    <Branch value={value} depth={0} />
  </div>
);
