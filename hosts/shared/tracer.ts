// The core's spans, on `@opentelemetry/api`. Only its types are imported, so nothing needs that package.
import type { Attributes, Context } from "@opentelemetry/api";
import type { HostTracer } from "#core";
import { version } from "../../package.json";

type Api = typeof import("@opentelemetry/api");

interface SpanStart {
  name: string;
  isClient: boolean;
  parent: { traceparent: string; tracestate?: string } | null;
  sinceMs: number | null;
  attributes: object;
}

const withoutNulls = (attributes: object): Attributes =>
  Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== null));

/** The core has checked the text. This does without the application's propagator, which need not be W3C's. */
function contextUnder(api: Api, parent: SpanStart["parent"]): Context {
  if (!parent) return api.context.active();
  const [, traceId = "", spanId = "", flags = ""] = parent.traceparent.split("-");
  const traceState = parent.tracestate === undefined ? undefined : api.createTraceState(parent.tracestate);
  const traceFlags = Number.parseInt(flags, 16);
  // The core names its own spans in the same way, and a sampler treats a parent in this process as it does another's.
  return api.trace.setSpanContext(api.context.active(), { traceId, spanId, traceFlags, traceState, isRemote: true });
}

export function tracerOf(option: object | false): HostTracer | undefined {
  if (option === false) return undefined;
  const api = option as Api;
  if (typeof api?.trace?.getTracer !== "function" || typeof api.createTraceState !== "function")
    throw new Error("Invalid options: openTelemetry must be the module @opentelemetry/api, or false");
  return {
    isActive: () => true,
    start(json) {
      const { name, isClient, parent, sinceMs, attributes }: SpanStart = JSON.parse(json);
      const [outer, kind] = [contextUnder(api, parent), isClient ? api.SpanKind.CLIENT : api.SpanKind.INTERNAL];
      const options = {
        kind,
        attributes: withoutNulls(attributes),
        startTime: sinceMs ? new Date(sinceMs) : undefined,
      };
      // An application may register its SDK, or another, after it has made the jar.
      const span = api.trace.getTracer("belljar", version).startSpan(name, options, outer);
      const { traceId, spanId, traceFlags, traceState } = span.spanContext();
      return {
        isRecording: span.isRecording(),
        field: (name) =>
          name === "traceparent"
            ? `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`
            : traceState?.serialize(),
        enter: (work) => api.context.with(api.trace.setSpan(outer, span), work),
        set(json) {
          const attributes = withoutNulls(JSON.parse(json));
          span.setAttributes(attributes);
          if ("error.type" in attributes) span.setStatus({ code: api.SpanStatusCode.ERROR });
        },
        end: () => span.end(),
      };
    },
  };
}
