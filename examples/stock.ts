// AssemblyScript: asks for the stock of every product at once.
export function main(run: Run): void {
  if (run.start) {
    run.state = Json.object();
    run.query("", "products", Json.object());
  } else if (!run.ok) {
    throw new Error(run.error);
  } else if (run.id === "") {
    for (let i = 0; i < run.output.length; i++) {
      const sku = run.output.at(i);
      run.query(sku.str, "stock", Json.object().set("sku", sku));
    }
    expected = run.output.length;
  } else {
    run.state.set(run.id, run.output.get("left"));
    if (run.state.length === expected) run.finish(run.state);
  }
}

let expected = 0;
