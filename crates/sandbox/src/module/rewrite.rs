//! Rewrites a validated module's sections: memory becomes an import, tables get a maximum, the start function
//! waits for the host, and the runtime is added.

use super::inspect::ModuleInfo;
use super::meter::meter;
use super::runtime::{self, GLOBAL_TYPES, Global, Helper, IMPORTED_FUNCTIONS, Runtime};
use indexmap::IndexSet;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Error, Reencode};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, Encode, EntityType, ExportKind,
    ExportSection, FunctionSection, GlobalSection, GlobalType, ImportSection, InstructionSink, MemoryType, Module,
    TableSection, TableType, TypeSection, ValType,
};
use wasmparser::{Parser, Payload};

struct Rewriter<'a>(&'a ModuleInfo);

impl Reencode for Rewriter<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(index + IMPORTED_FUNCTIONS)
    }

    fn table_type(&mut self, table: wasmparser::TableType) -> Result<TableType, Error> {
        let maximum = table.maximum.unwrap_or(u64::MAX).min(table.initial + self.0.table_headroom);
        Ok(TableType { maximum: Some(maximum), ..reencode::utils::table_type(self, table)? })
    }
}

#[derive(Default)]
struct Sections {
    types: TypeSection,
    functions: FunctionSection,
    tables: TableSection,
    globals: GlobalSection,
    exports: ExportSection,
    elements: ElementSection,
    data_count: Option<DataCountSection>,
    code: CodeSection,
    data: DataSection,
    /// Code that sets the module's globals to their first values, and then calls its start function.
    start: Vec<u8>,
}

pub fn rewrite(bytes: &[u8], info: &ModuleInfo) -> Result<Vec<u8>, Error> {
    let runtime = Runtime { types: info.types, globals: info.globals, functions: info.functions.len() as u32 };
    let mut rewriter = Rewriter(info);
    let mut out = Sections::default();
    let mut functions = info.functions.iter();
    // A block with several results needs a type of its own; these follow the helpers' types.
    let mut result_lists = IndexSet::new();
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::TypeSection(section) => rewriter.parse_type_section(&mut out.types, section)?,
            Payload::FunctionSection(section) => rewriter.parse_function_section(&mut out.functions, section)?,
            Payload::TableSection(section) => rewriter.parse_table_section(&mut out.tables, section)?,
            Payload::GlobalSection(section) => {
                for (index, global) in (0..).zip(section.clone()) {
                    let global = global?;
                    if global.ty.mutable {
                        rewriter.instruction(global.init_expr.get_operators_reader().read()?)?.encode(&mut out.start);
                        InstructionSink::new(&mut out.start).global_set(index);
                    }
                }
                rewriter.parse_global_section(&mut out.globals, section)?;
            }
            // The global section has come before this one.
            Payload::StartSection { func, .. } => {
                _ = InstructionSink::new(&mut out.start).call(func + IMPORTED_FUNCTIONS)
            }
            Payload::ExportSection(section) => rewriter.parse_export_section(&mut out.exports, section)?,
            Payload::ElementSection(section) => rewriter.parse_element_section(&mut out.elements, section)?,
            Payload::DataCountSection { count, .. } => out.data_count = Some(DataCountSection { count }),
            Payload::DataSection(section) => rewriter.parse_data_section(&mut out.data, section)?,
            Payload::CodeSectionEntry(body) => {
                let function = functions.next().ok_or(Error::InvalidCodeSectionSize)?;
                let results = match function.results[..] {
                    [] => BlockType::Empty,
                    [only] => BlockType::Result(rewriter.val_type(only)?),
                    _ => {
                        let position = result_lists.insert_full(&function.results).0;
                        BlockType::FunctionType(info.types + (Helper::ALL.len() + position) as u32)
                    }
                };
                out.code.raw(&meter(bytes, &body, function, results, runtime)?);
            }
            _ => {}
        }
    }
    out.add_runtime(runtime);
    for results in result_lists {
        out.types.ty().function([], rewriter.val_types(results.to_vec())?);
    }
    Ok(out.finish(runtime, info.memory.initial))
}

impl Sections {
    fn add_runtime(&mut self, runtime: Runtime) {
        for val_type in GLOBAL_TYPES {
            let zero = if val_type == ValType::I64 { ConstExpr::i64_const(0) } else { ConstExpr::i32_const(0) };
            self.globals.global(GlobalType { val_type, mutable: true, shared: false }, &zero);
        }
        self.exports.export(runtime::EXPORT_HIDDEN_PAGES, ExportKind::Global, runtime.global(Global::HiddenPages));
        for helper in Helper::ALL {
            let (params, results) = helper.signature();
            self.types.ty().function(params.iter().copied(), results.iter().copied());
            self.functions.function(runtime.function_type(helper));
            self.code.function(&runtime.body(helper, &self.start));
            if let Some(name) = helper.export_name() {
                self.exports.export(name, ExportKind::Func, runtime.function(helper));
            }
        }
    }

    fn finish(self, runtime: Runtime, minimum: u64) -> Vec<u8> {
        // The import has no maximum, so that one rewritten module serves under any `memoryPages`.
        let memory = MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None };
        let returns_i32 = EntityType::Function(runtime.function_type(Helper::Cause));
        let mut imports = ImportSection::new();
        imports.import(runtime::IMPORT_MODULE, runtime::IMPORT_HAS_TIME, returns_i32);
        imports.import(runtime::IMPORT_MODULE, runtime::IMPORT_MEMORY, memory);

        let mut module = Module::new();
        module.section(&self.types).section(&imports).section(&self.functions).section(&self.tables);
        module.section(&self.globals).section(&self.exports).section(&self.elements);
        if let Some(count) = &self.data_count {
            module.section(count);
        }
        module.section(&self.code).section(&self.data);
        module.finish()
    }
}
