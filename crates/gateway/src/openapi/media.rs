//! A request's body as the document describes it: which of the offered media types is used, and where its files are.

use super::body::{BINARY, BodyWriter, FORM, Field, FileForm, Format, JSON, MULTIPART, OTHER_FIELDS, concrete};
use super::document::{Version, elements, essence, has_type, is_json, members, parts, resolve};
use super::node::Node;
use super::style::Style;
use super::warnings::Omission;
use indexmap::IndexMap;

/// Each operation reads a body that it shares with others again.
const MOST_MEDIA_TYPES: usize = 32;
const MOST_FIELDS: usize = 1024;

/// What a program gives as the body.
pub enum Shape<'a> {
    /// A value that fits one of these.
    Schemas(Vec<&'a Node>),
    /// An object of Swagger's `formData` parameters.
    Fields(IndexMap<&'a str, &'a Node>),
    /// Text or bytes, which this schema describes.
    File(&'a Node),
}

pub struct Body<'a> {
    pub description: &'a Node,
    pub is_required: bool,
    pub shape: Shape<'a>,
    /// The schemas of the fields that take a file.
    pub files: Vec<&'a Node>,
    pub writer: BodyWriter,
}

/// One of the media types that a body may have.
struct Offer<'a> {
    media_type: &'a str,
    schema: &'a Node,
    encoding: &'a Node,
    format: Format,
}

impl<'a> Offer<'a> {
    fn new(document: &'a Node, media_type: &'a str, schema: &'a Node, encoding: &'a Node) -> Self {
        let (essence, parts) = (essence(media_type), parts(document, schema));
        let says = |names: &[&str]| parts.iter().any(|part| names.iter().any(|name| has_type(part, name)));
        let is_binary = parts.iter().any(|part| part["format"] == "binary" || part["type"] == "file");
        let file = parts.iter().find_map(|part| file_form(part).or_else(|| base64_form(part)));
        let format = match essence.as_str() {
            FORM => Format::Form,
            MULTIPART => Format::Multipart,
            other if other.starts_with("multipart/") && has_fields(&parts) => Format::Multipart,
            other if is_json(other) && !is_binary => Format::Json,
            "*/*" if !parts.iter().any(|part| file_form(part).is_some()) => Format::Json,
            _ if file.is_none() && says(&["integer", "number", "boolean"]) => Format::Text,
            "text/plain" if file.is_none() && says(&["string"]) => Format::Text,
            _ => Format::File(file.unwrap_or(FileForm::Bytes)),
        };
        Self { media_type, schema, encoding, format }
    }

    /// The lowest is used.
    fn rank(&self) -> u8 {
        match self.format {
            Format::Json => 0,
            Format::Form => 1,
            Format::Multipart => 2,
            _ if is_json(self.media_type) => 4,
            _ => 3,
        }
    }

    /// Adds the schemas of its files to `files`.
    fn writer(&self, document: &'a Node, version: Version, files: &mut Vec<&'a Node>) -> BodyWriter {
        let is_multipart = self.format == Format::Multipart;
        let mut writer = BodyWriter::new(self.media_type, self.format);
        for (name, encoding) in members(self.encoding).take(MOST_FIELDS) {
            // A style comes before a media type. Only since 3.1 has it any effect on a part.
            let has_style = !is_multipart || version == Version::V3_1;
            let media_type = encoding["contentType"].as_str().filter(|_| is_multipart || encoding["style"].is_null());
            let style = if has_style { Style::of(encoding, false) } else { Style::default() };
            writer
                .fields
                .insert(name.to_owned(), Field { style, media_type: media_type.map(str::to_owned), file: None });
        }
        let described = parts(document, self.schema).into_iter().filter(|_| is_multipart).flat_map(|part| {
            let others = Some(&part["additionalProperties"]).filter(|it| it.get("type").or(it.get("$ref")).is_some());
            members(&part["properties"]).chain(others.map(|schema| (OTHER_FIELDS, schema)))
        });
        for (name, schema) in described.take(MOST_FIELDS) {
            find_files(document, version, schema, writer.fields.entry(name.to_owned()).or_default(), files);
        }
        writer
    }
}

fn has_fields(parts: &[&Node]) -> bool {
    parts.iter().any(|part| part["properties"].is_object())
}

/// How a schema takes a file, if it says that it is one.
fn file_form(schema: &Node) -> Option<FileForm> {
    match schema["contentEncoding"].as_str() {
        Some("base64") => Some(FileForm::Base64),
        Some("base64url") => Some(FileForm::Base64Url),
        Some("binary") => Some(FileForm::Bytes),
        _ if schema["format"] == "binary" || schema["type"] == "file" => Some(FileForm::Bytes),
        _ => schema["contentMediaType"].is_string().then(|| base64_form(schema).unwrap_or(FileForm::Bytes)),
    }
}

fn base64_form(schema: &Node) -> Option<FileForm> {
    matches!(schema["format"].as_str(), Some("byte" | "base64")).then_some(FileForm::Base64)
}

/// Notes in `field` whether its `schema` takes files, and adds the parts that stand for one to `files`.
fn find_files<'a>(
    document: &'a Node,
    version: Version,
    schema: &'a Node,
    field: &mut Field,
    files: &mut Vec<&'a Node>,
) {
    let mut described = parts(document, schema);
    if let Some(items) = described.iter().find_map(|part| part.get("items")) {
        described.extend(parts(document, items));
    }
    described.retain(|part| !has_type(part, "array"));
    let is_text = |part: &Node| has_type(part, "string") && base64_form(part).is_none() && part["enum"].is_null();
    // In 3.1, a part of no type is binary.
    let is_untyped = |part: &Node| {
        let is_note = |key: &str| matches!(key, "title" | "description") || key.starts_with("x-");
        version == Version::V3_1 && part.is_object() && members(part).all(|(key, _)| is_note(key))
    };
    if let Some(form) = described.iter().find_map(|part| file_form(part)) {
        let stated = described.iter().find_map(|part| part["contentMediaType"].as_str());
        field.media_type = field.media_type.take().or(stated.map(str::to_owned));
        field.file = Some(form);
        files.extend(described.into_iter().filter(|part| file_form(part).is_some() || is_text(part)));
        return;
    }
    let has_media_type = field.media_type.as_deref().is_some_and(|it| !is_json(it) && essence(it) != "text/plain");
    let is_typed = described.iter().any(|part| !part["type"].is_null() || part["properties"].is_object());
    described.retain(|part| if is_typed { has_media_type && is_text(part) } else { is_untyped(part) });
    if !described.is_empty() {
        field.file = field.file.or(Some(FileForm::IfGiven));
        files.extend(described);
    }
}

impl<'a> Body<'a> {
    /// Reads a `requestBody`.
    pub fn read(document: &'a Node, version: Version, body: &'a Node, omissions: &mut Vec<Omission>) -> Option<Self> {
        let definition = resolve(document, body);
        let offer = |(media_type, media)| {
            let media = resolve(document, media);
            Offer::new(document, media_type, &media["schema"], &media["encoding"])
        };
        let mut offers: Vec<_> = members(&definition["content"]).take(MOST_MEDIA_TYPES).map(offer).collect();
        if body.is_object() && definition.is_null() {
            omissions.push(Omission::UnknownBody);
            offers.push(Offer::new(document, JSON, &Node::Null, &Node::Null));
        }
        Self::choose(document, version, definition, offers, omissions)
    }

    /// Reads Swagger's parameters in `body` or `formData`. A later one replaces an earlier one.
    pub fn of_parameters(
        document: &'a Node,
        parameters: &[&'a Node],
        consumes: &'a Node,
        omissions: &mut Vec<Omission>,
    ) -> Option<Self> {
        let mut media_types: Vec<_> = elements(consumes).take(MOST_MEDIA_TYPES).filter_map(Node::as_str).collect();
        let last = *parameters.last()?;
        if last["in"] == "body" {
            if media_types.is_empty() {
                media_types = vec![JSON, BINARY];
            }
            let offers = media_types.iter().map(|it| Offer::new(document, it, &last["schema"], &Node::Null));
            // They share one schema, so whichever is used can carry the same.
            let best = offers.min_by_key(Offer::rank);
            return Self::choose(document, Version::Swagger, last, best.into_iter().collect(), omissions);
        }
        let fields = parameters.iter().filter(|it| it["in"] == "formData");
        let fields: IndexMap<_, _> = fields.filter_map(|it| Some((it["name"].as_str()?, *it))).collect();
        let (mut writer, mut files) = (BodyWriter::new(FORM, Format::Form), Vec::new());
        for (name, definition) in &fields {
            let mut field = Field { style: Style::of(definition, true), ..Field::default() };
            find_files(document, Version::Swagger, definition, &mut field, &mut files);
            writer.fields.insert((*name).to_owned(), field);
        }
        let takes = |wanted| media_types.iter().any(|it| essence(it) == wanted);
        if !files.is_empty() || (takes(MULTIPART) && !takes(FORM)) {
            (writer.media_type, writer.format) = (MULTIPART.to_owned(), Format::Multipart);
        }
        let is_required = fields.values().any(|it| it["required"] == true);
        Some(Self { description: &Node::Null, is_required, shape: Shape::Fields(fields), files, writer })
    }

    fn choose(
        document: &'a Node,
        version: Version,
        definition: &'a Node,
        mut offers: Vec<Offer<'a>>,
        omissions: &mut Vec<Omission>,
    ) -> Option<Self> {
        offers.sort_by_key(Offer::rank);
        let ((best, others), mut files) = (offers.split_first()?, Vec::new());
        let (mut writer, mut schemas) = (best.writer(document, version, &mut files), vec![best.schema]);
        for other in others {
            match (best.format, other.format) {
                (Format::Json | Format::Form, Format::Multipart) if writer.for_files.is_none() => {
                    let multipart = other.writer(document, version, &mut files);
                    if multipart.fields.values().any(|field| field.file.is_some()) {
                        writer.for_files = Some(multipart.into());
                        schemas.extend((other.schema != best.schema).then_some(other.schema));
                    }
                }
                (Format::File(_), Format::File(_)) => writer.other_types.push(other.media_type.to_owned()),
                // Another notation for the same value is no loss.
                _ if other.schema == best.schema => {}
                _ => omissions.push(Omission::MediaType(other.media_type.to_owned())),
            }
        }
        let shape = match best.format {
            Format::File(_) => {
                if has_fields(&parts(document, best.schema)) {
                    omissions.push(Omission::BodySchema(concrete(best.media_type).unwrap_or(BINARY).to_owned()));
                }
                Shape::File(resolve(document, best.schema))
            }
            _ => Shape::Schemas(schemas),
        };
        Some(Self {
            description: &definition["description"],
            is_required: definition["required"] == true,
            shape,
            files,
            writer,
        })
    }
}
