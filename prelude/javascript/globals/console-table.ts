import { inspect } from "./inspect";

const MAX_ROWS = 1000;
const MAX_COLUMNS = 100;
const VALUES = "Values";

const cell = (value: unknown): string => inspect(value).replace(/\n\s*/g, " ").replaceAll("|", "\\|");

function fieldsOf(row: unknown): Map<string, unknown> {
  const isRecord = Array.isArray(row) || Object.prototype.toString.call(row) === "[object Object]";
  return new Map(isRecord ? Object.entries(row as object) : [[VALUES, row]]);
}

/** Markdown without padding, which costs a model fewer tokens than a drawn box. */
export function formatTable(data: object, wanted?: unknown): string {
  const entries: unknown[][] = data instanceof Map ? [...data] : Object.entries(data instanceof Set ? [...data] : data);
  const rows = entries.slice(0, MAX_ROWS).map(([index, row]) => ({ index, fields: fieldsOf(row) }));
  const names = Array.isArray(wanted)
    ? wanted.map(String)
    : [...new Set(rows.flatMap((row) => [...row.fields.keys()]))];
  const columns = names.slice(0, MAX_COLUMNS);
  const header = ["(index)", ...columns];
  const body = rows.map(({ index, fields }) => [
    typeof index === "string" ? index : cell(index),
    ...columns.map((name) => (fields.has(name) ? cell(fields.get(name)) : "")),
  ]);
  const lines = [header, header.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`);
  if (entries.length > MAX_ROWS) lines.push(`... ${entries.length - MAX_ROWS} more rows`);
  if (names.length > MAX_COLUMNS) lines.push(`... ${names.length - MAX_COLUMNS} more columns`);
  return lines.join("\n");
}
