// A tool of a usual size, for catalogs of any length.
export function generatedTool(server, verb, noun) {
  const properties = {
    [`${noun}Id`]: { type: "string", description: `The id of the ${noun}.` },
    fields: { type: "array", items: { type: "string" }, description: "The fields to return." },
    limit: { type: "integer", description: "At most this many results." },
  };
  return {
    description: `Use this to ${verb} a ${noun} in the ${server} service. Gives the ${noun} as it now stands.`,
    inputSchema: { type: "object", properties, required: [`${noun}Id`] },
    annotations: { readOnlyHint: true },
    execute() {},
  };
}
