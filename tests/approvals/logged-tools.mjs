// For --tools: the shop, which notes its calls in the file that SHOP_LOG names.
import { appendFileSync } from "node:fs";
import { shopTools } from "./shop.mjs";

export default shopTools((call) => appendFileSync(process.env.SHOP_LOG, `${JSON.stringify(call)}\n`));
