//! Adds up the stock of several products, asking for all of them at once.
//!
//! ```sh
//! cargo build --profile guest --target wasm32-unknown-unknown -p belljar-guest --example stock
//! ```

use belljar_guest::{Error, Run, Value, json, serde_json};
use serde::Deserialize;

belljar_guest::program!(total_stock);

#[derive(Deserialize)]
struct Input {
    skus: Vec<String>,
}

#[derive(Deserialize)]
struct Stock {
    left: u32,
}

async fn total_stock(run: Run) -> Result<Value, Error> {
    let Input { skus } = run.input()?;
    let calls: Vec<_> = skus.iter().map(|sku| run.query("stock", json!({ "sku": sku }))).collect();
    let mut total = 0;
    for call in calls {
        let stock: Stock = serde_json::from_value(call.await?)?;
        total += u64::from(stock.left);
    }
    run.print(format_args!("{total} left of {} products", skus.len()));
    Ok(json!({ "total": total }))
}
