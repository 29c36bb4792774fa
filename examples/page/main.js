// Serve the checkout's root with any static server, and open /examples/page/.
import { createBelljar } from "../../dist/browser.js";

const shelf = { tea: 12, coffee: 3 };

const jar = await createBelljar({
  tools: {
    stock: {
      description: "Says how many of a product are left.",
      annotations: { readOnlyHint: true },
      execute: ({ sku }) => ({ left: shelf[sku] ?? 0 }),
    },
  },
});

const [form, code, button, output] = ["form", "textarea", "button", "output"].map((tag) => document.querySelector(tag));

// A result may hold a bigint, which JSON.stringify refuses.
const printable = (_key, value) => (typeof value === "bigint" ? String(value) : value);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  output.value = "Running…";
  output.value = JSON.stringify(await jar.execute({ code: code.value }), printable, 2);
});
button.disabled = false;
