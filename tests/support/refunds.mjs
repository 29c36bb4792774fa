// One program in each language: it reads `stock`, prints a line, calls `refund` for an order, and gives a result.
import { asArguments, finish, guest, print, query } from "./modules.mjs";
import { withMain } from "./programs.mjs";

export const REFUNDED = { stdout: "in stock\n", result: "refunded" };

/** `server` is the upstream's name and a dot, or nothing for a host's own tools. */
export const refunds = (server = "") => ({
  javascript: (order) => ({
    input: order,
    code: `const { left } = await codemode.${server}stock({ sku: "tea" });
console.log(left > 0 ? "in stock" : "sold out");
await new Promise((go) => setTimeout(go, 1));
return codemode.${server}refund({ order: input, at: Date.now(), r: Math.random(), note: "5 € 🍵" });`,
  }),
  assemblyscript: (order) => ({
    input: order,
    code: withMain(`if (run.start) run.query("stock", "${server}stock", Json.object().set("sku", Json.string("tea")));
else if (run.id == "refund") run.finish(run.output);
else {
  print(run.output.get("left").num > 0 ? "in stock" : "sold out");
  run.query("refund", "${server}refund", Json.object().set("order", run.input));
}`),
  }),
  wasm: (order) =>
    asArguments(
      guest(
        [query(1, `${server}stock`, { sku: "tea" })],
        [print("in stock\n"), query(2, `${server}refund`, { order })],
        [finish("refunded")],
      ),
    ),
});

export const LANGUAGES = Object.keys(refunds());
