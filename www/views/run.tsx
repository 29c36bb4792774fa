// The editor, and the run of what is in it.
import type { VNode } from "preact";
import { base64, unbase64 } from "../../hosts/shared/base64.js";
import { EXAMPLES } from "../demo/examples.js";
import { Badge, Empty, Field, FileButton, Text, useLoaded } from "../parts/basics.js";
import { Editor } from "../parts/editor.js";
import { formatBytes } from "../parts/format.js";
import { Report } from "../parts/report.js";
import { scriptLanguage } from "../parts/script-language.js";
import { limits, withJar } from "../state/jar.js";
import { notify } from "../state/notice.js";
import { type Draft, earlier, isSame, LANGUAGES, open, program } from "../state/program.js";
import { activity, answer, last, lastRunId, run, stop } from "../state/run.js";

const MODULE_BYTES = 8 << 20;
const LIMITS = [
  ["timeoutMs", "One step (ms)", 600_000],
  ["runTimeoutMs", "Whole run (ms)", 600_000],
  ["memoryPages", "Pages of 64 KiB", 16_384],
  ["calls", "Calls", 1_000_000],
] as const;

const change = (part: Partial<Draft>) => (program.value = { ...program.value, ...part });

export function show(draft: Draft): void {
  open(draft);
  [last.value, lastRunId.value] = [undefined, ""];
}

export async function openModule([file]: File[]): Promise<void> {
  if (!file?.name.endsWith(".wasm")) return notify("Only a .wasm file can be opened here.");
  if (file.size > MODULE_BYTES) return notify(`${file.name} is larger than the limit of ${formatBytes(MODULE_BYTES)}.`);
  show({
    language: "wasm",
    code: base64(new Uint8Array(await file.arrayBuffer())),
    input: program.value.input,
    fileName: file.name,
  });
}

function Module({ code, fileName = "A wasm module" }: Draft): VNode {
  const { value: admission, error } = useLoaded(() => withJar((jar) => jar.check(unbase64(code))), [code]);
  return (
    <div class="editor module">
      <h2>{fileName}</h2>
      <p class="muted">{formatBytes(Math.floor((code.replaceAll("=", "").length * 3) / 4))}</p>
      {admission?.admitted && (
        <>
          <Badge status="ok">Admitted: it imports nothing</Badge>
          <Text>sha256 {admission.module.hash}</Text>
        </>
      )}
      {(error || admission?.admitted === false) && (
        <>
          <Badge status="refused">Refused</Badge>
          <Text>{admission?.admitted === false ? admission.error : error}</Text>
        </>
      )}
    </div>
  );
}

function Picker(): VNode {
  const titleOf = ({ code }: Draft) =>
    code
      .trim()
      .split("\n")[0]
      .replace(/^\/\/\s*/, "")
      .slice(0, 40);
  const choices = [
    ...EXAMPLES,
    ...earlier.value.map((draft) => ({ ...draft, title: titleOf(draft), group: "Your earlier programs" })),
  ];
  const chosen = choices.findIndex((choice) => isSame(choice, program.value));
  return (
    <select
      aria-label="Example"
      class="grow"
      value={chosen}
      onChange={(event) => show(choices[Number(event.currentTarget.value)])}
    >
      {chosen < 0 && <option value={-1}>Your program</option>}
      {[...new Set(choices.map(({ group }) => group))].map((name) => (
        <optgroup key={name} label={name}>
          {choices.map(
            ({ title, group }, at) =>
              group === name && (
                <option key={at} value={at}>
                  {title}
                </option>
              ),
          )}
        </optgroup>
      ))}
    </select>
  );
}

function Settings(): VNode {
  const setLimit = (key: string, field: HTMLInputElement) => {
    if (field.reportValidity()) limits.value = { ...limits.value, [key]: field.valueAsNumber };
  };
  return (
    <div class="settings">
      <Field label="Input (JSON)">
        <textarea
          class="mono"
          rows={1}
          spellcheck={false}
          placeholder="null"
          value={program.value.input}
          onInput={(event) => change({ input: event.currentTarget.value })}
        />
      </Field>
      <details>
        <summary>Limits</summary>
        <div class="fields">
          {LIMITS.map(([key, label, most]) => (
            <Field key={key} label={label}>
              <input
                type="number"
                required
                min={1}
                max={most}
                defaultValue={limits.value[key]}
                onChange={(event) => setLimit(key, event.currentTarget)}
              />
            </Field>
          ))}
        </div>
      </details>
    </div>
  );
}

function Status(): VNode {
  const [doing, outcome] = [activity.value, last.value?.outcome];
  const status = outcome && (outcome.paused ? "paused" : outcome.error === undefined ? "succeeded" : "failed");
  return (
    <div class="toolbar">
      <h2>Outcome</h2>
      <span role="status" class="row">
        {doing ? (
          <Badge status="running">{doing.fraction === undefined ? doing.text.split(":")[0] : doing.text}</Badge>
        ) : (
          status && <Badge status={status} />
        )}
      </span>
      {doing && <span class="muted">{doing.text.split(": ")[1]}</span>}
      {doing && (
        <progress
          class="grow"
          aria-label={doing.text}
          {...(doing.fraction !== undefined && { value: doing.fraction })}
          key={doing.fraction === undefined}
        />
      )}
    </div>
  );
}

export function RunView(): VNode {
  const { language, code } = program.value;
  const details = last.value?.outcome.errorDetails;
  const isCurrent = last.value?.journal?.origin.code === code;
  const marks =
    details?.line && isCurrent ? [{ line: details.line, column: details.column, message: details.message }] : [];
  const setLanguage = (next: Draft["language"]) =>
    language === "wasm" ? show({ language: next, code: "", input: program.value.input }) : change({ language: next });
  return (
    <div class="split">
      <section class="pane source" aria-label="Program">
        <div class="toolbar">
          <Picker />
          <select
            aria-label="Language"
            value={language}
            onChange={(event) => setLanguage(event.currentTarget.value as Draft["language"])}
          >
            {Object.entries(LANGUAGES).map(
              ([key, name]) =>
                (key !== "wasm" || language === key) && (
                  <option key={key} value={key}>
                    {name}
                  </option>
                ),
            )}
          </select>
          <FileButton accept=".wasm" onFiles={openModule}>
            Open .wasm
          </FileButton>
          <button
            type="button"
            class="primary go"
            aria-keyshortcuts="Control+Enter Meta+Enter"
            onClick={activity.value ? stop : run}
          >
            {activity.value ? (
              "Stop"
            ) : (
              <>
                Run{" "}
                <span class="shortcut" aria-hidden="true">
                  {/Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl"} ↵
                </span>
              </>
            )}
          </button>
        </div>
        {language === "wasm" ? (
          <Module key={code} {...program.value} />
        ) : (
          <Editor
            label="Program"
            value={code}
            language={scriptLanguage}
            marks={marks}
            onChange={(code) => change({ code })}
          />
        )}
        <Settings />
      </section>
      <section class="pane" aria-label="Outcome">
        <Status />
        <div class="stack" aria-busy={activity.value !== undefined}>
          {last.value ? (
            <Report run={last.value} onAnswer={answer} />
          ) : (
            <Empty title="Nothing has run yet">
              Programs run in this tab, in a wasm sandbox with no imports. Press Run, or drop a .wasm file here.
            </Empty>
          )}
        </div>
      </section>
    </div>
  );
}
