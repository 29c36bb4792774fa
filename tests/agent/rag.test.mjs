// Retrieval over a session's documents.
import assert from "node:assert/strict";
import { test } from "node:test";
import { calling, models, open } from "./sessions.mjs";

const documents = {
  "docs/tea.md": "Green tea is brewed at eighty degrees.",
  "docs/deep/coffee.md": "Coffee is brewed under pressure.",
  "docs/cocoa.txt": "Cocoa is stirred into milk.",
  "docs-private/pay.md": "Tea tasters are brewed a bonus.",
};
const BM25 = { type: "bm25" };
const withRag = (t, rag_config, options) =>
  open(t, { toolsets: [{ type: "rag", rag_config }] }, { documents, ...options });
const paths = async (agent, query) => (await agent.json("rag", { query })).map((found) => found.source_path);

test("BM25 searches the paths, folders and globs that are named", async (t) => {
  for (const [docs, expected] of [
    ["./docs", ["docs/tea.md", "docs/deep/coffee.md"]],
    ["docs/**/*.md", ["docs/tea.md", "docs/deep/coffee.md"]],
    ["docs/deep/coffee.md", ["docs/deep/coffee.md"]],
  ]) {
    assert.deepEqual(await paths(await withRag(t, { docs, strategies: [BM25] }), "brewed tea"), expected);
  }
});

test("a named source has its own tool, and gives chunks or whole documents", async (t) => {
  const long = { "a.md": "one two three four five six seven eight nine ten" };
  const source = { docs: ["."], strategies: [{ ...BM25, chunking: { size: 20, overlap: 0 } }] };
  const config = { rag: { manual: { ...source, tool: { description: "The manual", instruction: "Cite it." } } } };
  const agent = await open(t, { toolsets: [{ type: "rag", ref: "manual" }] }, { config, documents: long });
  const found = { source_path: "a.md", content: "five six seven eight", chunk_index: 1, similarity: 1 };
  assert.deepEqual(await agent.json("manual", { query: "six" }), [found]);
  assert.deepEqual([models.requests[0].system, models.requests[0].tools[0].description], ["Cite it.", "The manual"]);
  assert.deepEqual(await agent.json("manual", { query: "zebra" }), []);

  const results = { return_full_content: true, include_score: false };
  const whole = await (await withRag(t, { ...source, results }, { documents: long })).json("rag", { query: "one ten" });
  assert.deepEqual(
    whole.map(({ content, similarity }) => [content, similarity]),
    [[long["a.md"], undefined]],
  );
});

for (const embedding_model of ["openai/text-embedding-3-small", "google/gemini-embedding-001"]) {
  test(`${embedding_model}: documents are embedded once, in batches`, async (t) => {
    const strategy = { type: "chunked-embeddings", embedding_model, batch_size: 2, threshold: 0.3 };
    const agent = await withRag(t, { docs: ["docs"], strategies: [strategy] });
    const batches = () => models.embeddings.map(({ input }) => input.length);
    assert.deepEqual([await paths(agent, "cocoa milk"), batches()], [["docs/cocoa.txt"], [2, 1, 1]]);
    assert.deepEqual([await paths(agent, "green tea"), batches()], [["docs/tea.md"], [1]]);
  });
}

test("semantic embeddings are of a model's summaries", async (t) => {
  const strategy = { type: "semantic-embeddings", embedding_model: "openai/small", chat_model: "openai/gpt-4o" };
  const agent = await withRag(t, { docs: ["docs/tea.md"], strategies: [strategy] });
  await agent.turn([calling("rag", { query: "hot drinks" }), "hot drinks", "Done."]);
  assert.equal(JSON.parse(models.requests[2].last.content)[0].content, documents["docs/tea.md"]);
});

test("each fusion orders two rankings in its own way", async (t) => {
  // BM25 finds x and then y. The embeddings find z and then y.
  const similarities = { tea: 1, "tea tea": 0, "tea and much more": 0.8, oolong: 0.99 };
  const embed = async ({ texts }) => texts.map((text) => [similarities[text], Math.sqrt(1 - similarities[text] ** 2)]);
  const options = { documents: { x: "tea tea", y: "tea and much more", z: "oolong" }, providers: { own: { embed } } };
  const strategies = [BM25, { type: "chunked-embeddings", embedding_model: "own/vectors" }];
  for (const [fusion, expected] of [
    [{ strategy: "rrf" }, "yx"],
    [{ strategy: "max" }, "xz"],
    [{ strategy: "weighted", weights: { bm25: 0.05, "chunked-embeddings": 0.95 } }, "zy"],
  ]) {
    const agent = await withRag(t, { docs: ["."], strategies, results: { fusion, limit: 2 } }, options);
    assert.equal((await paths(agent, "tea")).join(""), expected, fusion.strategy);
  }
});
