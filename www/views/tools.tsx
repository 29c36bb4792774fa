// Where tools come from, what they look like to a model, and what may be called.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { createBelljar } from "../../hosts/browser/index.js";
import { messageOf } from "../../hosts/shared/tools.js";
import type { FoundTool } from "../../hosts/shared/types.js";
import { Badge, Card, Empty, Field, Some, Text, useLoaded } from "../parts/basics.js";
import { counted } from "../parts/format.js";
import {
  catalog,
  optionsFor,
  type Rule,
  refreshCatalog,
  rules,
  type Upstream,
  upstreams,
  withJar,
} from "../state/jar.js";

const RULES: Rule[] = ["allow", "ask", "deny"];

function Tool({ tool }: { tool: FoundTool }): VNode {
  const rule = Object.hasOwn(rules.value, tool.name)
    ? rules.value[tool.name]
    : tool.needsApproval
      ? "ask"
      : tool.callable
        ? "allow"
        : "deny";
  return (
    <article class="card tool">
      <header>
        <h3>
          <code>{tool.name}</code>
        </h3>
        <fieldset class="choice" aria-label={`Policy for ${tool.name}`}>
          {RULES.map((each) => (
            <label key={each} class={each}>
              <input
                type="radio"
                name={tool.name}
                checked={rule === each}
                onChange={() => (rules.value = { ...rules.value, [tool.name]: each })}
              />
              {each}
            </label>
          ))}
        </fieldset>
      </header>
      <p>{tool.description}</p>
      {tool.reason && <p class="muted">Refused: {tool.reason}.</p>}
      <details>
        <summary>Declaration</summary>
        <Text tone="inset">{tool.declaration}</Text>
      </details>
    </article>
  );
}

/** It is tried alone first, so that a bad entry can't stop the jar that the other views use. */
async function add(upstream: Upstream): Promise<void> {
  if (upstream.name === "shop") throw new Error("The demo shop has that name.");
  const trial = await createBelljar({ ...optionsFor([upstream]), limits: { connectTimeoutMs: 15_000 } });
  const [problem] = Object.values((await trial.status().finally(() => trial.close())).unavailable);
  if (problem) throw new Error(`${problem}. A server must also let this page's origin call it (CORS).`);
  upstreams.value = [...upstreams.value.filter(({ name }) => name !== upstream.name), upstream];
}

function AddForm(): VNode {
  const [kind, setKind] = useState<Upstream["kind"]>("mcp");
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  const submit = (form: HTMLFormElement) => {
    const data = new FormData(form);
    const text = (name: string) => String(data.get(name) ?? "").trim();
    setState({ isBusy: true });
    add({
      kind,
      name: text("name"),
      source: text("source"),
      baseUrl: text("baseUrl") || undefined,
      token: text("token"),
      remembersToken: data.has("remember"),
    }).then(
      () => {
        form.reset();
        setKind("mcp");
        setState({});
      },
      (error: unknown) => setState({ error: messageOf(error) }),
    );
  };
  return (
    <Card title="Add tools">
      <form
        class="form"
        onSubmit={(event) => {
          event.preventDefault();
          submit(event.currentTarget);
        }}
      >
        <Field label="Kind">
          <select value={kind} onChange={(event) => setKind(event.currentTarget.value as Upstream["kind"])}>
            <option value="mcp">Remote MCP server</option>
            <option value="openapi">OpenAPI document</option>
          </select>
        </Field>
        <Field label="Name">
          <input name="name" required pattern="[\w\-]+" title="Letters, digits, _ and -" placeholder="billing" />
        </Field>
        {kind === "mcp" ? (
          <Field label="URL">
            <input name="source" type="url" required placeholder="https://example.com/mcp" />
          </Field>
        ) : (
          <>
            <Field label="Document, or its URL">
              <textarea name="source" class="mono" rows={3} required spellcheck={false} />
            </Field>
            <Field label="Base URL (optional)">
              <input name="baseUrl" type="url" />
            </Field>
          </>
        )}
        <Field label="Bearer token (optional)">
          <input name="token" type="password" autocomplete="off" />
        </Field>
        <label class="check">
          <input type="checkbox" name="remember" /> Remember the token in this browser
        </label>
        <button type="submit" class="primary" disabled={state.isBusy}>
          {state.isBusy ? "Connecting…" : "Add"}
        </button>
        {state.error && (
          <p role="alert" class="problem">
            {state.error}
          </p>
        )}
      </form>
    </Card>
  );
}

export default function ToolsView(): VNode {
  const [query, setQuery] = useState("");
  const status = useLoaded(
    () => withJar((jar) => jar.status()).finally(refreshCatalog),
    [upstreams.value, rules.value],
  );
  const found = useLoaded(
    async () => (query.trim() ? (await withJar((jar) => jar.search({ query, limit: 100 }))).tools : catalog.value),
    [query, catalog.value],
  );
  const size = (server: string) =>
    counted(catalog.value.filter(({ name }) => name.startsWith(`${server}.`)).length, "tool");
  return (
    <div class="split narrow">
      <section class="pane" aria-label="Sources">
        <div class="stack">
          <Card title="Sources">
            <div class="source-row">
              <code class="grow">shop</code>
              <span class="muted">demo · {size("shop")}</span>
            </div>
            {upstreams.value.map(({ name }) => (
              <div key={name}>
                <div class="source-row">
                  <code class="grow">{name}</code>
                  {status.value?.unavailable[name] ? (
                    <Badge status="failed">unavailable</Badge>
                  ) : (
                    <span class="muted">{size(name)}</span>
                  )}
                  <button
                    type="button"
                    aria-label={`Remove ${name}`}
                    onClick={() => (upstreams.value = upstreams.value.filter((it) => it.name !== name))}
                  >
                    Remove
                  </button>
                </div>
                {status.value?.unavailable[name] && (
                  <p class="problem">
                    {status.value.unavailable[name]}. To give its token again, add it under the same name.
                  </p>
                )}
              </div>
            ))}
            {status.error && (
              <p role="alert" class="problem">
                {status.error}
              </p>
            )}
          </Card>
          <AddForm />
        </div>
      </section>
      <section class="pane" aria-label="Catalog">
        <div class="toolbar">
          <h2>Catalog</h2>
          <input
            type="search"
            class="grow"
            aria-label="Search the catalog"
            placeholder="Search as a model would: refund an order"
            value={query}
            onInput={(event) => setQuery(event.currentTarget.value)}
          />
          <span class="muted" role="status">
            {found.value && counted(found.value.length, "tool")}
          </span>
        </div>
        <div class="stack">
          <Some items={found.value ?? []} step={50}>
            {(tool) => <Tool key={tool.name} tool={tool} />}
          </Some>
          {query && found.value?.length === 0 && (
            <Empty title="No tool matches">Try other words from a tool's name or description.</Empty>
          )}
        </div>
      </section>
    </div>
  );
}
