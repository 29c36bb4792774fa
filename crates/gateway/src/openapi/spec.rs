//! An operation, described as a tool.

use super::body::Format;
use super::media::{Body, Shape};
use super::operation::{BODY, Operation};
use super::paging;
use super::schema::{Bundler, Direction, file_schema};
use belljar_tools::ToolSpec;
use belljar_tools::catalog::{Annotations, Leeway, Schema};
use serde_json::{Map, Value, json};

/// What an argument costs beside its texts and schema.
const ARGUMENT_BYTES: usize = 16;
const MOST_NOTE_CHARS: usize = 1000;

pub fn describe<'a>(operation: &Operation<'a>, bundler: &mut Bundler<'a>) -> ToolSpec {
    let method = operation.route.method;
    ToolSpec {
        review: None,
        description: description(operation, bundler),
        input_schema: Some(Schema::as_text(&input_schema(operation, bundler))),
        output_schema: output_schema(operation, bundler).as_ref().map(Schema::as_text),
        annotations: Annotations {
            read_only_hint: Some(matches!(method, "get" | "head")),
            destructive_hint: (method == "delete").then_some(true),
        },
        leeway: leeway(operation),
        raw_reply: paging::raw_reply(operation),
    }
}

fn leeway(operation: &Operation) -> Leeway {
    let parameters = operation.arguments().filter(|(_, it)| it.media_type.is_none()).map(|(name, _)| name);
    let body = operation.body.iter().filter(|body| body.writer.format != Format::Json).map(|_| BODY);
    Leeway { ignored: operation.ignored_arguments(), as_text: parameters.chain(body).map(str::to_owned).collect() }
}

fn description(operation: &Operation, bundler: &mut Bundler) -> String {
    let route = format!("{} {}", operation.route.method.to_ascii_uppercase(), operation.route.path);
    let text = |key: &str| operation.definition[key].as_str().unwrap_or_default().trim();
    let warning = if operation.definition["deprecated"] == true { "Deprecated." } else { "" };
    let mut lines = vec![warning, text("summary"), text("description")];
    lines.dedup();
    lines.retain(|line| !line.is_empty() && bundler.admit(line.len()));
    lines.push(&route);
    lines.join("\n")
}

fn input_schema<'a>(operation: &Operation<'a>, bundler: &mut Bundler<'a>) -> Value {
    let mut roots: Vec<_> = operation.arguments().map(|(_, parameter)| parameter.schema).collect();
    let count = roots.len();
    match operation.body.as_ref().map(|body| &body.shape) {
        Some(Shape::Schemas(schemas)) => roots.extend(schemas),
        Some(Shape::Fields(fields)) => roots.extend(fields.values()),
        Some(Shape::File(_)) | None => {}
    }
    let files = operation.body.as_ref().map_or(&[][..], |body| &body.files);
    let mut bundle = bundler.bundle(&roots, files, Direction::Request);
    let of_body = bundle.schemas.split_off(count);
    let body = operation.body.as_ref().map(|it| (BODY, it.description, body_schema(it, of_body), it.is_required));
    let parameters = (operation.arguments().zip(bundle.schemas))
        .map(|((name, it), schema)| (name, &it.definition["description"], schema, it.is_required()));

    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, note, mut schema, is_required) in parameters.chain(body) {
        let note = note.as_str().unwrap_or_default();
        if !bundler.admit(ARGUMENT_BYTES + name.len() + note.len()) {
            return json!({"type": "object"});
        }
        if let Some(keywords) = schema.as_object_mut().filter(|_| !note.is_empty()) {
            keywords.insert("description".into(), note.into());
        }
        // What is still required is not implied by its default, so that must not make it seem optional.
        if let Some(keywords) = schema.as_object_mut().filter(|_| is_required) {
            keywords.shift_remove("default");
        }
        properties.insert(name.to_owned(), schema);
        required.extend(is_required.then_some(name));
    }
    let mut schema = json!({"type": "object", "required": required, "additionalProperties": false});
    schema["properties"] = properties.into();
    with_definitions(schema, bundle.definitions)
}

/// `converted` has the schemas of the body's shape.
fn body_schema(body: &Body, mut converted: Vec<Value>) -> Value {
    match &body.shape {
        Shape::Schemas(_) if converted.len() == 1 => converted.remove(0),
        Shape::Schemas(_) => json!({ "anyOf": converted }),
        Shape::Fields(fields) => {
            let properties: Map<_, _> = fields.keys().map(|name| (*name).to_owned()).zip(converted).collect();
            let required: Vec<_> =
                fields.iter().filter(|(_, it)| it["required"] == true).map(|(name, _)| name).collect();
            json!({ "type": "object", "properties": properties, "required": required })
        }
        Shape::File(schema) => {
            let mut file = file_schema();
            let note = schema["description"].as_str().unwrap_or(&body.writer.media_type);
            file.insert("description".into(), belljar_base::text::abridge(note, MOST_NOTE_CHARS).into());
            file.into()
        }
    }
}

fn output_schema<'a>(operation: &Operation<'a>, bundler: &mut Bundler<'a>) -> Option<Value> {
    let (_, root) = operation.response.filter(|_| operation.route.method != "head")?;
    let mut bundle = bundler.bundle(&[root], &[], Direction::Response);
    // A schema that says nothing would keep the shape from being learned.
    let schema = bundle.schemas.pop().filter(|schema| schema.as_object().is_some_and(|it| !it.is_empty()))?;
    Some(with_definitions(schema, bundle.definitions))
}

fn with_definitions(mut schema: Value, definitions: Map<String, Value>) -> Value {
    if let Some(keywords) = schema.as_object_mut().filter(|_| !definitions.is_empty()) {
        keywords.insert("$defs".into(), definitions.into());
    }
    schema
}
