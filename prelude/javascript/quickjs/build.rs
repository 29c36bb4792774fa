//! Compiles the QuickJS-ng that `rquickjs-sys` ships, with `quickjs.patch` applied. That crate's own build has no
//! place for a patch, and `c/` needs the engine's private types.

use serde_json::Value;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn find_sources() -> Result<PathBuf, Box<dyn Error>> {
    let output = Command::new(env::var("CARGO")?).args(["metadata", "--format-version=1", "--locked"]).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == "rquickjs-sys");
    let manifest = package.and_then(|it| it["manifest_path"].as_str()).ok_or("cargo does not list rquickjs-sys")?;
    Ok(PathBuf::from(manifest).with_file_name(""))
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=c");
    println!("cargo::rerun-if-changed=quickjs.patch");
    if env::var("CARGO_CFG_TARGET_ARCH")? != "wasm32" {
        return Ok(());
    }
    let sources = find_sources()?;
    let (engine, libc) = (sources.join("quickjs"), sources.join("vendor/wasi-libc"));
    println!("cargo::rustc-env=RQUICKJS_SYS={}", sources.display());

    // Git may have checked the patch out with other line ends.
    let patch = fs::read_to_string("quickjs.patch")?.replace("\r\n", "\n");
    let patched = PathBuf::from(env::var("OUT_DIR")?).join("quickjs.c");
    let original = fs::read_to_string(engine.join("quickjs.c"))?;
    fs::write(&patched, diffy::apply(&original, &diffy::Patch::from_str(&patch)?)?)?;

    let mut build = cc::Build::new();
    for headers in [libc.join("include"), sources.join("wasm-shim/include")] {
        build.flag(format!("-isystem{}", headers.display()));
    }
    for (name, value) in
        [("_GNU_SOURCE", "1"), ("NDEBUG", "1"), ("EMSCRIPTEN", "1"), ("FE_DOWNWARD", "0"), ("FE_UPWARD", "0")]
    {
        build.define(name, value);
    }
    build.include(&engine).include("c");
    // The compiler's version is fixed, so its warnings can be this code's lint.
    build.extra_warnings(false).warnings_into_errors(true);
    build.flags([
        "-Wall",
        "-Wno-implicit-const-int-float-conversion",
        "-Wno-unused-function",
        "-Wno-unused-but-set-variable",
    ]);
    build.file(patched).files(["libregexp.c", "libunicode.c", "dtoa.c"].map(|name| engine.join(name)));
    // In this archive, the shim's functions are found before the C library's, which would need imports.
    build.file(sources.join("wasm-shim/shim.c")).try_compile("quickjs")?;
    println!("cargo::rustc-link-search=native={}", libc.join("lib").display());
    println!("cargo::rustc-link-lib=static=c");
    Ok(())
}
