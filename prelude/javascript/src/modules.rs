//! The library's modules: compiled when a program imports them, and described when they are saved.

use crate::engine::{self, Value};
use belljar_normalise::{Module, Script};
use serde_json::json;
use std::cell::RefCell;
use std::ffi::{CStr, CString};

thread_local! {
    /// From `runtime/modules.ts`: what resolves a specifier, and what gives a module's code.
    static HOOKS: RefCell<Option<[Value; 2]>> = const { RefCell::new(None) };
    /// By path, for positions.
    pub static SCRIPTS: RefCell<Vec<(String, Script)>> = const { RefCell::new(Vec::new()) };
}

fn hook(index: usize, names: &[&CStr]) -> Result<Value, Value> {
    let hook = HOOKS.with_borrow(|hooks| hooks.as_ref().map_or(Value::UNDEFINED, |hooks| hooks[index].duplicate()));
    hook.call(&names.iter().map(|name| Value::string(name.to_bytes())).collect::<Vec<_>>())
}

pub fn set_hooks([resolve, load, ..]: &[Value; 4]) -> Value {
    HOOKS.set(Some([resolve.duplicate(), load.duplicate()]));
    engine::set_module_loader(
        |importer, specifier| hook(0, &[importer, specifier]),
        |name| hook(1, &[name])?.with_text(|code| engine::compile_module(code, name)),
    );
    Value::UNDEFINED
}

fn describe(Module { script, imports, exports }: &Module) -> serde_json::Value {
    let imports = imports.iter().map(|it| {
        json!({ "specifier": it.specifier, "line": it.line, "names": it.names, "isStar": it.is_star, "isDynamic": it.is_dynamic })
    });
    let exports = exports.iter().map(|it| {
        let fingerprint = format!("{:x}", it.fingerprint);
        json!({ "name": it.name, "signature": it.signature, "comment": it.comment, "fingerprint": fingerprint, "isType": it.is_type })
    });
    json!({ "code": script.code, "imports": imports.collect::<Vec<_>>(), "exports": exports.collect::<Vec<_>>() })
}

/// As JSON: a module's code without types, its imports and its exports; or its syntax error.
pub fn lower([path, source, ..]: &[Value; 4]) -> Value {
    let path = path.with_text(str::to_owned);
    let answer = match source.with_text(|source| belljar_normalise::module(&path, source)) {
        Ok(module) => {
            let answer = describe(&module);
            SCRIPTS.with_borrow_mut(|scripts| scripts.push((path, module.script)));
            answer
        }
        Err(error) => {
            let place = error.position.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default();
            json!({ "error": error.message, "place": place })
        }
    };
    Value::string(answer.to_string().as_bytes())
}

/// The engine's own objection to a module's code, if it has one.
pub fn check([path, code, ..]: &[Value; 4]) -> Value {
    let path = path.with_text(|path| CString::new(path).unwrap_or_default());
    code.with_text(|code| engine::compile_module(code, &path)).err().unwrap_or(Value::UNDEFINED)
}
