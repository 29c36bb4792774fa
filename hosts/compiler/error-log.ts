import { type DiagnosticMessage, formatDiagnostic, isError, type Program } from "assemblyscript";
import { ENTRY_PATH } from "./library.js";

// The log is read by a model, which pays for every character.
const MAX_ERRORS = 10;
const MAX_ERROR_CHARS = 800;

export function hasErrors(program: Program): boolean {
  return program.diagnostics.some(isError);
}

/** The first errors, each with its line of source. `mainFault` replaces the errors that it causes in the entry. */
export function errorLog(program: Program, mainFault?: string): string {
  const errors = program.diagnostics.filter(
    (message) => isError(message) && !(mainFault && message.range?.source.internalPath === ENTRY_PATH),
  );
  const parts = errors.slice(0, MAX_ERRORS).map(formatError);
  if (mainFault) parts.unshift(mainFault);
  if (errors.length > MAX_ERRORS) parts.push(`... and ${errors.length - MAX_ERRORS} more errors`);
  return parts.join("\n\n");
}

function formatError(error: DiagnosticMessage): string {
  const withSource = formatDiagnostic(error, false, true);
  if (withSource.length <= MAX_ERROR_CHARS) return withSource;
  const brief = formatDiagnostic(error, false, false);
  if (brief.length <= MAX_ERROR_CHARS) return brief;
  // The location comes last, so cut the middle.
  return `${brief.slice(0, MAX_ERROR_CHARS / 2)}...${brief.slice(3 - MAX_ERROR_CHARS / 2)}`;
}
