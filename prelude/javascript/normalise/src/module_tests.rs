use oxc_allocator::Allocator;
use oxc_parser::Parser;
use oxc_span::SourceType;

use crate::{Module, Position, module, normalise};

fn read(path: &str, source: &str) -> Module {
    let module = module(path, source).unwrap_or_else(|error| panic!("{source}: {error:?}"));
    let allocator = Allocator::default();
    let errors = Parser::new(&allocator, &module.script.code, SourceType::mjs()).parse().diagnostics;
    assert!(errors.is_empty(), "{}: {errors:?}", module.script.code);
    module
}

fn squeeze(code: &str) -> String {
    code.replace(|c: char| c.is_whitespace() || c == ';', "")
}

const REWRITES: &[(&str, &str)] = &[
    ("export const a: number = 1", "export const a = 1"),
    ("import { T } from 'x'; export let a: T", "export let a"),
    ("import { T, b } from 'x'; b<T>()", r#"import 'x'; import {"b" as b} from 'x'; b()"#),
    ("import { B } from 'x'; class A implements B {}", "class A {}"),
    ("import { b } from 'x'; let a: typeof b", "let a"),
    ("import * as x from 'x'; export { x }", "import 'x'; import * as x from 'x'; export { x }"),
    ("import { type T, b } from 'x'; export { T, b }", r#"import 'x'; import {"b" as b} from 'x'; export { b }"#),
    ("import 'x'", "import 'x'"),
    ("interface T {} const a = 1; export { T, a as b }", "const a = 1; export { a as b }"),
    ("type a = 1; const a = 1; export { a }", "const a = 1; export { a }"),
    ("interface T {} export default T", ""),
    ("export { type T, a } from 'x'", "export { a } from 'x'"),
    ("export type * from 'x'", ""),
    ("export * as x from 'x' with { type: 'json' }", "export * as x from 'x'"),
    ("export default function <T>(a: T) {}", "export default function (a) {}"),
    ("import('./x', { with: {} })", r#"__belljar.import("a.ts", './x')"#),
];

#[test]
fn a_module_keeps_its_links_and_loses_its_types() {
    for (source, expected) in REWRITES {
        assert_eq!(squeeze(&read("a.ts", source).script.code), squeeze(expected), "{source}");
    }
}

#[test]
fn only_typescript_drops_an_unused_import() {
    let counts = ["a.ts", "a.mts", "a.js", "a.mjs"].map(|path| read(path, "import { a } from 'x'").imports.len());
    assert_eq!(counts, [0, 0, 1, 1]);
}

#[test]
fn imports_say_what_they_need() {
    let source =
        "import a, { b as c } from 'w'\nexport * from 'x'\nexport { d as e } from 'y'\nimport('z', a, ); c; import(a)";
    let imports = read("a.ts", source).imports;
    let found: Vec<_> =
        imports.iter().map(|it| (&*it.specifier, it.line, it.names.join(" "), it.is_star, it.is_dynamic)).collect();
    let expected = [
        ("w", 1, "default b", false, false),
        ("x", 2, "", true, false),
        ("y", 3, "d", false, false),
        ("z", 4, "", false, true),
    ];
    assert_eq!(found, expected.map(|(a, b, names, c, d)| (a, b, names.to_owned(), c, d)));
}

#[test]
fn exports_have_signatures_without_bodies() {
    for (source, name, signature, comment, is_type) in [
        ("/** Adds. */\nexport function f(a: 1): 2 { body }", "f", "function f(a: 1): 2", "/** Adds. */", false),
        ("// Far.\n\nexport const f = async (a) => body", "f", "const f = async (a) => …", "", false),
        ("// One\n// two\nconst a = 1; export { a as b }", "b", "const a = 1", "// One\n// two", false),
        ("export class A { #b; private c; d = 1; e(): void {} }", "A", "class A { d; e(): void }", "", false),
        ("export default (a) => body", "default", "(a) => …", "", false),
        ("export type T = { a: 1 }", "T", "type T = { a: 1 }", "", true),
        ("interface T {} export default T", "default", "interface T {}", "", true),
        ("export function f(a: 1); export function f(a) {}", "f", "function f(a)", "", false),
    ] {
        let exports = read("a.ts", source).exports;
        let found: Vec<_> = exports.iter().map(|it| (&*it.name, &*it.signature, &*it.comment, it.is_type)).collect();
        assert_eq!(found, [(name, signature, comment, is_type)], "{source}");
    }
}

#[test]
fn a_fingerprint_follows_only_its_own_export() {
    let [[a, b], [same, other]] = ["export const a = 1, b = 2", "\n// New.\nexport const a = 1, b = 3"]
        .map(|source| read("a.ts", source).exports)
        .map(|exports| [exports[0].fingerprint, exports[1].fingerprint]);
    assert_eq!(a, same);
    assert_ne!(b, other);
}

#[test]
fn errors_say_what_and_where() {
    for (source, message, line, column) in [
        ("1;\nreturn 2", "return", 2, 1),
        ("import a = require('a')", "import x from", 1, 1),
        ("f(import.meta.url)", "no URL", 1, 3),
        ("export = 1", "export default", 1, 1),
    ] {
        let error = module("a.ts", source).err().expect(source);
        assert!(error.message.contains(message), "{source}: {error:?}");
        assert_eq!(error.position, Some(Position { line, column }), "{source}");
    }
}

#[test]
fn a_programs_imports_come_before_its_work() {
    let code = normalise("f(); import { f } from 'x'", true).unwrap().code;
    assert!(code.find("__belljar.import").unwrap() < code.find("f()").unwrap(), "{code}");
}

#[test]
fn no_prefix_of_a_module_panics() {
    for (source, _) in REWRITES {
        for (end, _) in source.char_indices() {
            let _ = (module("a.ts", &source[..end]), normalise(&source[..end], true));
        }
    }
}
