// For --tools: the example's tools, and one that tells a test in another process what becomes of its call.
import shop from "../../examples/tools.mjs";

export default {
  ...shop,
  hang: {
    annotations: { readOnlyHint: true },
    execute({ tag }, { signal }) {
      console.log(`called ${tag}`);
      signal.addEventListener("abort", () => console.log(`aborted ${tag}`));
      return new Promise(() => {});
    },
  },
};
