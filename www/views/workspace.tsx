// The library: edit on this page's branch, see any branch against main, test it, and land it.
import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../hosts/shared/tools.js";
import type { Belljar, FileChange } from "../../hosts/shared/types.js";
import { Badge, Card, Text, useLoaded } from "../parts/basics.js";
import { Editor } from "../parts/editor.js";
import { counted, formatTime } from "../parts/format.js";
import { scriptLanguage } from "../parts/script-language.js";
import { BRANCH, stockLibrary, withJar } from "../state/jar.js";
import { kept } from "../state/kept.js";

const path = kept("file", "lib/stats.ts");
/** By path: what has been typed and not yet committed. */
const unsaved = kept<Record<string, string>>("unsaved", {});
/** By path: what has been committed and not yet read back, so that the editor never falls back to older text. */
const written = new Map<string, string>();
const revision = signal(0);

async function callTool(jar: Belljar, name: string, args: object): Promise<string> {
  const { result, error } = Object(
    await jar.message({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } }),
  );
  if (error || result.isError) throw new Error(error?.message ?? result.content[0].text);
  return result.content[0].text;
}

async function filesUnder(jar: Belljar, folder: string): Promise<string[]> {
  const entries = (await jar.workspace.view(folder, { branch: BRANCH }))
    .split("\n")
    .filter((entry) => entry.startsWith(folder) && !entry.endsWith("."));
  return (await Promise.all(entries.map((entry) => (entry.endsWith("/") ? filesUnder(jar, entry) : [entry])))).flat();
}

async function survey(jar: Belljar) {
  await stockLibrary(jar);
  const [files, branches, history] = await Promise.all([
    filesUnder(jar, ""),
    jar.workspace.branches(),
    jar.workspace.history(),
  ]);
  return {
    files,
    history,
    branches: branches.some(({ name }) => name === BRANCH)
      ? branches
      : [{ name: BRANCH, committed: [], scratch: [] }, ...branches],
  };
}

async function commit(jar: Belljar): Promise<string> {
  for (const [file, content] of Object.entries(unsaved.value)) {
    await callTool(jar, "workspace_write", { path: file, content });
    written.set(file, content);
    if (unsaved.value[file] === content) discard(file);
  }
  return callTool(jar, "workspace_update", {});
}

function discard(file: string): void {
  unsaved.value = Object.fromEntries(Object.entries(unsaved.value).filter(([each]) => each !== file));
}

const Diff = ({ change: { path, patch } }: { change: FileChange }) => (
  <div>
    <h3>
      <code>{path}</code>
    </h3>
    <Text tone="inset diff">
      {(patch ?? "It has too many lines to compare.")
        .trimEnd()
        .split("\n")
        .map((line, at) => (
          <span key={at} class={{ "+": "added", "-": "removed", "@": "muted" }[line[0] as "+"]}>
            {line || " "}
          </span>
        ))}
    </Text>
  </div>
);

export default function WorkspaceView(): VNode {
  const [branch, setBranch] = useState(BRANCH);
  const [said, setSaid] = useState<{ title: string; text?: string; isBad?: boolean }>();
  const { value: state, error } = useLoaded(() => withJar(survey), [revision.value]);
  const file = path.value;
  const saved = useLoaded(async () => {
    const text = state?.files.includes(file)
      ? await withJar((jar) => callTool(jar, "workspace_view", { path: file }))
      : "";
    written.delete(file);
    return { file, text };
  }, [file, state]).value;
  const changes = useLoaded(() => withJar((jar) => jar.workspace.diff(branch)), [branch, state]).value ?? [];
  const isBusy = said !== undefined && said.text === undefined;
  const act = (title: string, work: (jar: Belljar) => Promise<string>) => {
    setSaid({ title });
    void withJar(work)
      .then(
        (text) => setSaid({ title, text }),
        (thrown: unknown) => setSaid({ title, text: messageOf(thrown), isBad: true }),
      )
      .finally(() => revision.value++);
  };
  const submit = (handle: (text: string) => void) => (event: SubmitEvent & { currentTarget: HTMLFormElement }) => {
    event.preventDefault();
    handle(String(new FormData(event.currentTarget).get("text")).trim());
  };
  const files = [...new Set([...(state?.files ?? []), ...Object.keys(unsaved.value), file])].sort();

  return (
    <div class="split">
      <section class="pane source" aria-label="Files">
        <div class="toolbar">
          <select
            aria-label="File"
            class="grow mono"
            value={file}
            onChange={(event) => (path.value = event.currentTarget.value)}
          >
            {files.map((each) => (
              <option key={each} value={each}>
                {each}
                {Object.hasOwn(unsaved.value, each) ? " •" : ""}
              </option>
            ))}
          </select>
          <button type="button" disabled={!Object.hasOwn(unsaved.value, file)} onClick={() => discard(file)}>
            Discard
          </button>
          <button
            type="button"
            class="primary"
            disabled={isBusy || Object.keys(unsaved.value).length === 0}
            onClick={() => act("Commit", commit)}
          >
            Commit to {BRANCH}
          </button>
        </div>
        {state && saved?.file === file ? (
          <Editor
            key={`editor ${file}`}
            label="File"
            value={Object.hasOwn(unsaved.value, file) ? unsaved.value[file] : (written.get(file) ?? saved.text)}
            language={scriptLanguage}
            onChange={(text) => (unsaved.value = { ...unsaved.value, [file]: text })}
          />
        ) : (
          <div class="editor" />
        )}
        <form class="settings row" key={file} onSubmit={submit((text) => (path.value = text))}>
          <input name="text" class="grow mono" aria-label="New file's path" required placeholder="lib/money.ts" />
          <button type="submit">New file</button>
        </form>
      </section>
      <section class="pane" aria-label="Branches">
        <div class="toolbar">
          <h2>Branch</h2>
          <select
            aria-label="Branch"
            class="grow mono"
            value={branch}
            onChange={(event) => setBranch(event.currentTarget.value)}
          >
            {state?.branches.map(({ name, committed, scratch }) => (
              <option key={name} value={name}>
                {name} · {counted(new Set([...committed, ...scratch]).size, "change")}
              </option>
            ))}
          </select>
          <button
            type="button"
            disabled={isBusy || changes.length === 0}
            onClick={() => act("Tests", (jar) => jar.workspace.test(branch))}
          >
            Run tests
          </button>
        </div>
        <div class="stack">
          {error && (
            <p role="alert" class="problem">
              {error}
            </p>
          )}
          <div role="status" class="contents">
            {said && (
              <Card
                title={said.title}
                tone={said.isBad ? "bad" : ""}
                aside={<Badge status={isBusy ? "running" : said.isBad ? "failed" : "succeeded"} />}
              >
                {said.text && <Text>{said.text}</Text>}
              </Card>
            )}
          </div>
          <Card title="Against main" aside={counted(changes.length, "file")}>
            {changes.length === 0 && (
              <p class="muted">
                Nothing differs. Edit a file and commit it: your programs see it at once, and main only when it lands.
              </p>
            )}
            {changes.map((change) => (
              <Diff key={change.path} change={change} />
            ))}
            {changes.length > 0 && (
              <form
                class="row"
                onSubmit={submit((message) => act("Landing", (jar) => jar.workspace.land(branch, message)))}
              >
                <input name="text" class="grow" aria-label="Message" required placeholder="What is this change for?" />
                <button type="submit" class="primary" disabled={isBusy}>
                  Test and land
                </button>
              </form>
            )}
          </Card>
          <Card title="History of main">
            {state?.history.map(({ number, message, at, tests, exports }) => (
              <div key={number} class="source-row">
                <span class="grow">
                  <b>#{number}</b> {message}
                  <small>
                    {formatTime(at)} · {counted(tests, "test")} passed
                  </small>
                  {Object.entries(exports).map(
                    ([kind, names]) =>
                      names.length > 0 && (
                        <small key={kind}>
                          {kind}: {names.join(", ")}
                        </small>
                      ),
                  )}
                </span>
                <button
                  type="button"
                  disabled={isBusy}
                  aria-label={`Revert #${number}`}
                  onClick={() => act("Revert", (jar) => jar.workspace.revert(number))}
                >
                  Revert
                </button>
              </div>
            ))}
          </Card>
        </div>
      </section>
    </div>
  );
}
