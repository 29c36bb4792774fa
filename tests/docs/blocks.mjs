// The code blocks of the README and the docs.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { inCheckout } from "../support/paths.mjs";

export const PAGES = ["README.md", ...readdirSync(inCheckout("docs")).map((name) => `docs/${name}`)].filter((path) =>
  path.endsWith(".md"),
);

const HEADING_OR_BLOCK = /^#+ (?<heading>.*)|^ *(?<fence>`{3,}|~{3,}).*\n(?<text>[\s\S]*?)^ *\k<fence>$/gm;

function* blocksOf(page) {
  let [heading, count] = ["", 0];
  for (const { groups } of readFileSync(inCheckout(page), "utf8").matchAll(HEADING_OR_BLOCK)) {
    if (groups.heading) [heading, count] = [groups.heading, 0];
    else yield [`${page}: ${heading}${++count > 1 ? ` (${count})` : ""}`, groups.text];
  }
}

/** From a place, `PAGE: HEADING` with `(2)` for a second block under it, to the block's text. */
export const BLOCKS = new Map(PAGES.flatMap((page) => [...blocksOf(page)]));

export const blockAt = (place) => BLOCKS.get(place) ?? assert.fail(`There is no code block at ${place}`);

/** Puts the test's own values in place of an example's, each of which must be there. */
export function filledIn(text, values) {
  return Object.entries(values).reduce((filled, [example, value]) => {
    assert.ok(filled.includes(example), `No ${example} in: ${filled}`);
    return filled.replaceAll(example, () => value);
  }, text);
}
