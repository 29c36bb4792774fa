// Exports a server's traces, where OpenTelemetry's standard variables ask for that.
import { setTimeout as sleep } from "node:timers/promises";
import type { ProxyTracerProvider } from "@opentelemetry/api";
import { messageOf } from "../shared/tools.js";

const SDK = "@opentelemetry/sdk-node";
const SWITCHES = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_TRACES_EXPORTER"];
/** A collector that is down must not keep the process from ending. */
const FLUSH_MS = 3_000;

const setting = (name: string) => process.env[name]?.trim().toLowerCase() ?? "";
const warn = (message: string) => console.error(`belljar: ${message}`);

/** The SDK logs an exception as JSON. */
function errorIn(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return line;
  }
}

const failed = (error: unknown) => warn(`traces could not be exported: ${messageOf(error) || Object(error).code}`);
const ERROR_LOG = { error: (line: string) => failed(errorIn(line)), warn() {}, info() {}, debug() {}, verbose() {} };

/** Gives the function that sends what is left, for the end of the process. */
export async function exportTraces(): Promise<() => Promise<void>> {
  const variable = SWITCHES.find(setting);
  const nothing = async () => {};
  if (!variable || setting("OTEL_SDK_DISABLED") === "true" || setting("OTEL_TRACES_EXPORTER") === "none")
    return nothing;
  const api = await import("@opentelemetry/api").catch(() => undefined);
  // The operator has loaded an SDK of their own, as with `node --import`.
  if ((api?.trace.getTracerProvider() as ProxyTracerProvider | undefined)?.getDelegateTracer?.("belljar"))
    return nothing;
  try {
    const { NodeSDK } = await import("@opentelemetry/sdk-node");
    // The detector of processes would export the command line, which may hold a database's password.
    process.env.OTEL_NODE_RESOURCE_DETECTORS ||= "env,host";
    // Unless it is asked to log, the SDK drops spans without a word.
    if (!setting("OTEL_LOG_LEVEL")) api?.diag.setLogger(ERROR_LOG, api.DiagLogLevel.ERROR);
    const isNamed = setting("OTEL_SERVICE_NAME") || setting("OTEL_RESOURCE_ATTRIBUTES").includes("service.name");
    const sdk = new NodeSDK({
      serviceName: isNamed ? undefined : "belljar",
      metricReaders: [],
      logRecordProcessors: [],
    });
    sdk.start();
    const slow = () => sleep(FLUSH_MS, "the collector did not answer in time", { ref: false }).then(failed);
    return () => Promise.race([sdk.shutdown().catch(failed), slow()]);
  } catch (error) {
    const isMissing = Object(error).code === "ERR_MODULE_NOT_FOUND";
    const why = isMissing ? `is not installed. Run: npm install ${SDK}` : `failed: ${messageOf(error)}`;
    warn(`${variable} is set, but no traces are exported, because ${SDK} ${why}`);
    return nothing;
  }
}
