// Opens a jar on any host.
import { assemble } from "./belljar.js";
import type { Platform } from "./host.js";
import { prepareTools } from "./schemas.js";
import { tracerOf } from "./tracer.js";
import type { NodeJar, Options } from "./types.js";

export async function openJar(platform: Platform, { openTelemetry, ...options }: Options): Promise<NodeJar> {
  const [tools, warnings] = await prepareTools(options.tools);
  const tracer = openTelemetry === undefined ? platform.tracer : tracerOf(openTelemetry);
  return assemble({ ...platform, tracer }, { ...options, tools }, warnings);
}
