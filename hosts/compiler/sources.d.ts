// scripts/assemblyscript-prelude.mjs provides both: each file's text, by its path without `.ts`.

declare module "belljar:assemblyscript-prelude" {
  const sources: Record<string, string>;
  export default sources;
}

declare module "belljar:assemblyscript-stdlib" {
  const sources: Record<string, string>;
  export default sources;
}
