// The agent's settings, and its conversation as the page shows it.
import { computed, signal } from "@preact/signals";
import { createSession } from "../../hosts/browser/agent.js";
import type {
  AgentEvent,
  Decision,
  Message,
  Problem,
  Session,
  SessionOptions,
} from "../../hosts/shared/agent-types.js";
import { stringifyJson } from "../../hosts/shared/json.js";
import { messageOf } from "../../hosts/shared/tools.js";
import { AGENT_YAML } from "../demo/agent.js";
import { shopTools } from "../demo/shop.js";
import { limits, rules } from "./jar.js";
import { kept } from "./kept.js";

export interface CallEntry {
  kind: "call";
  id: string;
  name: string;
  /** JSON, or for a script its text. */
  args: string;
  parent?: string;
  status: "running" | "asked" | "ok" | "failed";
  output?: string;
}

export type Entry =
  { kind: "user" | "assistant" | "reasoning" | "note" | "error"; text: string; agent?: string } | CallEntry;

export const SCRIPT_TOOL = "run_tools_with_javascript";
const SHOWN_OUTPUT_CHARS = 4_000;

export const yaml = kept("agent", AGENT_YAML);
export const endpoint = kept("endpoint", { url: "http://localhost:11434/v1", model: "qwen3", toolProxy: "" });
export const keys = kept("keys", { areRemembered: false, values: {} as Record<string, string> }, (all) =>
  all.areRemembered ? all : { ...all, values: {} },
);
export const documents = kept<Record<string, string>>("documents", {});
const saved = kept("chat", {
  entries: [] as Entry[],
  history: [] as Message[],
  tokens: { input: 0, output: 0, context: 0, limit: 0 },
});

export const entries = signal(saved.value.entries);
export const tokens = signal(saved.value.tokens);
export const isBusy = signal(false);
export const elicitation = signal<Extract<AgentEvent, { type: "elicitation" }> | undefined>(undefined);
/** Those that only a session finds, such as a missing key. */
export const sessionProblems = signal<Problem[]>([]);

/** An agent confirms each tool that is not marked read-only, so that is how "ask" reaches it. */
function agentTools(): SessionOptions["tools"] {
  return Object.fromEntries(
    Object.entries(shopTools)
      .filter(([name]) => rules.value[name] !== "deny")
      .map(([name, tool]) => [name, rules.value[name] === "ask" ? { ...tool, annotations: {} } : tool]),
  );
}

const options = computed((): SessionOptions => {
  const { PROXY_TOKEN, ...env } = keys.value.values;
  return {
    yaml: yaml.value,
    env: { ...env, LOCAL_URL: endpoint.value.url, LOCAL_MODEL: endpoint.value.model },
    documents: documents.value,
    toolProxy: endpoint.value.toolProxy || undefined,
    toolProxyToken: PROXY_TOKEN || undefined,
    oauthRedirectURI: location.origin + location.pathname,
    tools: agentTools(),
    limits: limits.value,
  };
});
options.subscribe(() => (sessionProblems.value = []));

let current: { options: SessionOptions; session: Session } | undefined;
/** How many entries there were before the model's present attempt. */
let settled = 0;

const add = (entry: Entry) => (entries.value = [...entries.value, entry]);

function updateCall(id: string, change: Partial<CallEntry>): void {
  const at = entries.value.findLastIndex((entry) => entry.kind === "call" && entry.id === id);
  if (at >= 0) entries.value = entries.value.with(at, { ...(entries.value[at] as CallEntry), ...change });
}

function stream(kind: "assistant" | "reasoning", text: string, agent: string): void {
  const last = entries.value.at(-1);
  if (last?.kind === kind && entries.value.length > settled)
    entries.value = entries.value.with(-1, { ...last, text: last.text + text });
  else add({ kind, text, agent });
}

function onEvent(event: AgentEvent): void {
  switch (event.type) {
    case "delta":
      stream(
        event.reasoning === undefined ? "assistant" : "reasoning",
        event.content ?? event.reasoning ?? "",
        event.agent,
      );
      return;
    case "tool_call_delta":
      return;
    case "content_reset":
    case "reasoning_reset":
      entries.value = entries.value.slice(0, settled);
      break;
    case "tool_call": {
      const script = event.name === SCRIPT_TOOL && Object(event.args).script;
      add({
        kind: "call",
        id: event.id,
        name: event.name,
        args: typeof script === "string" ? script : stringifyJson(event.args),
        parent: event.parent_id,
        status: "running",
      });
      break;
    }
    case "tool_confirmation":
      updateCall(event.id, { status: "asked" });
      break;
    case "tool_result":
      updateCall(event.id, {
        status: event.is_error ? "failed" : "ok",
        output: event.output.slice(0, SHOWN_OUTPUT_CHARS),
      });
      break;
    case "elicitation":
      elicitation.value = event;
      break;
    case "usage": {
      const { input, output } = tokens.value;
      tokens.value = {
        input: input + event.input_tokens,
        output: output + event.output_tokens,
        context: event.context_length,
        limit: event.context_limit,
      };
      break;
    }
    case "handoff":
    case "fallback":
      add({ kind: "note", text: `${event.from} → ${event.to}` });
      break;
    case "retry":
      add({ kind: "note", text: `Trying again: ${event.reason}` });
      break;
    case "compaction":
      add({ kind: "note", text: "Older messages were summarised to fit the context." });
      break;
    case "warning":
      add({ kind: "note", text: event.message });
  }
  settled = entries.value.length;
}

/** Gives `false` if there is no session to send it to. New settings carry the conversation over. */
export async function send(prompt: string): Promise<boolean> {
  isBusy.value = true;
  try {
    const wanted = options.value;
    if (current?.options !== wanted) {
      const session = await createSession({ ...wanted, history: saved.value.history }, onEvent);
      void current?.session.close();
      current = { options: wanted, session };
    }
  } catch (error) {
    sessionProblems.value = Object(error).problems ?? [{ place: "", message: messageOf(error) }];
    isBusy.value = false;
    return false;
  }
  void converse(current.session, prompt);
  return true;
}

async function converse(session: Session, prompt: string): Promise<void> {
  add({ kind: "user", text: prompt });
  settled = entries.value.length;
  await session
    .send(prompt)
    .catch((error: unknown) =>
      add(
        Object(error).name === "AbortError"
          ? { kind: "note", text: "Stopped." }
          : { kind: "error", text: messageOf(error) },
      ),
    );
  entries.value = entries.value.map((entry) =>
    entry.kind === "call" && entry.output === undefined ? { ...entry, status: "failed" } : entry,
  );
  saved.value = {
    entries: entries.value,
    history: await session.history().catch(() => saved.value.history),
    tokens: tokens.value,
  };
  [isBusy.value, elicitation.value] = [false, undefined];
}

export const abort = (): void => current?.session.abort();

export async function confirm(id: string, decision: Decision): Promise<void> {
  updateCall(id, { status: "running" });
  await current?.session.confirm(decision);
}

export async function respond(action: "accept" | "decline", content?: object): Promise<void> {
  const id = elicitation.value?.id ?? "";
  elicitation.value = undefined;
  await current?.session.respondToElicitation({ id, action, content });
}

export function clear(): void {
  void current?.session.close();
  current = undefined;
  [entries.value, tokens.value] = [[], { input: 0, output: 0, context: 0, limit: 0 }];
  saved.value = { entries: [], history: [], tokens: tokens.value };
}
