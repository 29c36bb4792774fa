fn main() {
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32") {
        // Half the default. Every byte of it is wiped between runs.
        println!("cargo::rustc-link-arg=-zstack-size=524288");
    }
}
