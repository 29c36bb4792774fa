// A small shop, for trying belljar: belljar serve --tools examples/tools.mjs
const shelf = new Map([
  ["tea", 12],
  ["coffee", 3],
  ["cocoa", 0],
]);

const sku = { type: "string", description: "A product's code, such as tea" };

function left(sku) {
  if (!shelf.has(sku)) throw new Error(`The shop does not sell ${sku}`);
  return shelf.get(sku);
}

export default {
  products: {
    description: "Lists the code of every product.",
    outputSchema: { type: "array", items: { type: "string" } },
    annotations: { readOnlyHint: true },
    execute: () => [...shelf.keys()],
  },
  stock: {
    description: "Says how many of a product are left.",
    inputSchema: { type: "object", properties: { sku }, required: ["sku"] },
    outputSchema: { type: "object", properties: { left: { type: "integer" } }, required: ["left"] },
    annotations: { readOnlyHint: true },
    execute: (args) => ({ left: left(args.sku) }),
  },
  // This one writes, so programs may call it only with --allow restock.
  restock: {
    description: "Adds to a product's stock.",
    inputSchema: { type: "object", properties: { sku, count: { type: "integer" } }, required: ["sku", "count"] },
    outputSchema: { type: "object", properties: { left: { type: "integer" } }, required: ["left"] },
    execute(args) {
      shelf.set(args.sku, left(args.sku) + args.count);
      return { left: left(args.sku) };
    },
  },
};
