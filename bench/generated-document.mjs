// An OpenAPI document of any length. Each operation adds about 10 KB, as in the largest public ones.
const PROPERTIES = 20;

const json = (schema, example) => ({ content: { "application/json": { schema, example } } });

function schemaOf(noun) {
  const property = (n) => [
    `field${n}`,
    { type: "string", nullable: true, description: `Field ${n} of a ${noun}.`, example: `value ${n}` },
  ];
  const properties = Object.fromEntries(Array.from({ length: PROPERTIES }, (_, n) => property(n)));
  return { type: "object", properties: { ...properties, owner: { $ref: "#/components/schemas/thing0" } } };
}

function operationOf(noun) {
  const example = Object.fromEntries(Array.from({ length: 4 * PROPERTIES }, (_, n) => [`field${n}`, `value ${n}`]));
  return {
    operationId: `get_${noun}`,
    description: `Gives one ${noun}. ${"It needs a token that may read. ".repeat(10)}`,
    parameters: [{ name: "id", in: "path", required: true, schema: { type: "integer" } }],
    responses: {
      200: { description: "It exists.", ...json({ $ref: `#/components/schemas/${noun}` }, example) },
      404: { description: "It does not.", ...json({ type: "object" }) },
    },
  };
}

export function generatedDocument(operations) {
  const nouns = Array.from({ length: operations }, (_, n) => `thing${n}`);
  return {
    openapi: "3.0.3",
    info: { title: "Things", version: "1" },
    paths: Object.fromEntries(nouns.map((noun) => [`/${noun}/{id}`, { get: operationOf(noun) }])),
    components: { schemas: Object.fromEntries(nouns.map((noun) => [noun, schemaOf(noun)])) },
  };
}
