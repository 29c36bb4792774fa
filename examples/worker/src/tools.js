const shelf = new Map([
  ["tea", 12],
  ["coffee", 3],
  ["cocoa", 0],
]);

export const tools = {
  stock: {
    description: "Says how many of a product are left.",
    inputSchema: { type: "object", properties: { sku: { type: "string" } }, required: ["sku"] },
    outputSchema: { type: "object", properties: { left: { type: "integer" } }, required: ["left"] },
    annotations: { readOnlyHint: true },
    async execute({ sku }, { signal }) {
      // Stands in for a query to your database or API.
      await scheduler.wait(50, { signal });
      if (!shelf.has(sku)) throw new Error(`The shop does not sell ${sku}`);
      return { left: shelf.get(sku) };
    },
  },
};
