use super::*;
use crate::openapi::{File, Linker, Place};

fn to(reference: &str) -> Value {
    json!({ "$ref": reference })
}

fn with_parameter(reference: &str) -> Value {
    reads(json!({ "list": { "parameters": [to(reference)] } }), json!({}))
}

fn split_document() -> Vec<(&'static str, String)> {
    let root = json!({
        "openapi": "3.0.3",
        "servers": [{ "url": "https://api.test" }],
        "security": [{ "key": [] }],
        "paths": { "/pets": { "$ref": "paths/pets.yaml", "get": to("paths/my%20list.json") } },
        "components": { "schemas": to("./schemas/index.yaml"), "securitySchemes": { "key": to("shared.yaml#/key") } },
    });
    let list = json!({ "operationId": "list", "parameters": [to("../shared.yaml#/limit")], "x-sample": to("a.php"), "description": to("a.md") });
    let pets = "post:
  operationId: add
  requestBody: {$ref: '../shared.yaml#/body'}
  responses: {200: {$ref: '../shared.yaml#/reply'}, 404: {$ref: absent.yaml}}";
    let shared = "key: {type: apiKey, in: header, name: X-Key}
limit: {name: limit, in: query, schema: {$ref: '#/count'}}
count: {type: integer}
body: {content: &json {application/json: {schema: {$ref: 'api.json#/components/schemas/Pet'}, example: {$ref: b.json}}}}
reply: {content: *json}";
    vec![
        ("api.json", root.to_string()),
        ("paths/my list.json", list.to_string()),
        ("paths/pets.yaml", pets.to_owned()),
        ("shared.yaml", shared.to_owned()),
        ("schemas/index.yaml", "Pet: {$ref: pet.yaml}".to_owned()),
        ("schemas/pet.yaml", "properties: {default: {$ref: '../schemas/./owner.yaml#/'}}".to_owned()),
        ("schemas/owner.yaml", "{required: [name], properties: {pet: {$ref: pet.yaml}}}".to_owned()),
    ]
}

#[test]
fn a_reference_may_stand_anywhere_and_starts_from_its_own_file() {
    let serve = |request: &Outgoing| {
        let path = request.url.path().replace("%20", " ");
        let file = split_document().into_iter().find(|(name, _)| path == format!("/docs/{name}"));
        if path == "/latest" { redirect("/docs/api.json") } else { answer(200, file.map_or("{}".into(), |it| it.1)) }
    };
    for (spec, fetches) in [("api.json", 0), ("https://api.test/latest", 8)] {
        let rig = Rig::open(json!({ "spec": spec, "security": { "key": "k1" } }), &split_document(), serve).unwrap();
        rig.assert_warns(&[]);
        assert_eq!(rig.urls().len(), fetches, "{:?}", rig.urls());
        let request = rig.request("list", json!({ "limit": 5 }));
        assert_eq!((request.url.as_str(), header(&request, "x-key")), ("https://api.test/pets?limit=5", Some("k1")));
        assert_eq!(rig.call("list", json!({ "limit": "x" }))["error"], "limit: expected integer, got string");
        let pet = json!({ "default": { "name": 1, "pet": { "default": {} } } });
        assert_eq!(
            rig.call("add", json!({ "body": pet }))["error"],
            "body.default.pet.default.name: missing required field"
        );
        assert!(rig.declaration("add").contains("type api$add$$owner = "), "{}", rig.declaration("add"));
    }
}

#[test]
fn schemas_may_be_named_by_id_and_anchor() {
    let pet = json!({
        "$id": "https://schemas.test/pet",
        "properties": { "a": to("#/$defs/n"), "b": to("#count"), "c": to("owner") },
        "$defs": { "n": { "$anchor": "count", "type": "integer" } },
    });
    let schemas = json!({ "Pet": pet, "Owner": { "$id": "https://schemas.test/owner", "type": "integer" } });
    let add =
        json!({ "requestBody": { "content": { "application/json": { "schema": to("https://schemas.test/pet") } } } });
    let rig = Rig::new(
        json!({ "spec": document("3.1.0", "post", json!({ "add": add }), json!({ "components": { "schemas": schemas } })) }),
    );
    let refused = rig.call("add", json!({ "body": { "a": "x", "b": "x", "c": "x" } }));
    assert_eq!(refused["error"].as_str().unwrap().matches("expected integer").count(), 3);
    assert!(rig.urls().is_empty());
}

#[test]
fn only_a_file_leads_to_files_and_only_to_public_urls() {
    let unreadable = "one parameter can't be read, and is left out (list).";
    let files = [("p.json", parameter("query", "secret", json!({})).to_string())];
    for (reference, reason) in [
        ("p.json", "the document is given inline"),
        ("file:///p.json", "neither a relative path nor an http or https URL (file:///p.json)"),
        ("https://private.test/p.json?sig=hunter2", "its address is not public (https://private.test/p.json)."),
        ("https://me:hunter2@other.test/p.json", "user name or password (https://other.test/p.json)."),
        ("#/nothing", "it leads to nothing (#/nothing)"),
    ] {
        let rig = Rig::open(json!({ "spec": with_parameter(reference) }), &files, |_| answer(200, "{}")).unwrap();
        rig.assert_warns(&[reason, unreadable]);
        assert!(rig.urls().is_empty());
    }
    // What a file fetches is a fetched document too.
    let files = [("api.json", with_parameter("https://other.test/a.json").to_string()), files[0].clone()];
    let serve =
        |request: &Outgoing| if request.url.path() == "/a.json" { answer(200, to("p.json")) } else { answer(404, "") };
    let rig = Rig::open(json!({ "spec": "api.json" }), &files, serve).unwrap();
    assert_eq!(rig.urls(), ["https://other.test/a.json", "https://other.test/p.json"]);
    rig.assert_warns(&["HTTP 404 (p.json)", unreadable]);
}

#[test]
fn a_referred_url_gets_the_headers_only_where_the_document_could() {
    for (spec, reference, expected) in [
        ("https://api.test/doc", "/p", Some("k")),
        ("https://api.test/doc", "https://other.test/p", None),
        ("https://other.test/doc", "https://api.test/p", None),
    ] {
        let serve = move |it: &Outgoing| {
            answer(200, if it.url.path() == "/doc" { with_parameter(reference) } else { json!({}) })
        };
        let rig = Rig::with(json!({ "spec": spec, "baseUrl": "https://api.test", "headers": { "x-key": "k" } }), serve);
        assert_eq!(header(&rig.world.sent.borrow()[1], "x-key"), expected, "{spec} {reference}");
    }
}

#[test]
fn circles_and_endless_chains_end() {
    let more = json!({ "a": to("#/b/x"), "b": to("#/a/x") });
    let rig = Rig::new(json!({ "spec": reads(json!({ "list": { "parameters": [to("#/a")] } }), more) }));
    rig.assert_warns(&["goes round in a circle", "one parameter can't be read"]);

    let (mut warnings, mut files) = (Warnings::default(), 1);
    let file = |value: Value| {
        futures_util::FutureExt::now_or_never(File::from_text(&value.to_string(), &|| unreachable!())).unwrap().unwrap()
    };
    let mut linker = Linker::new(file(with_parameter("0")), Place::File("a".into())).unwrap();
    while let Some(place) = linker.wanted(&mut warnings).pop() {
        linker.add(place.clone(), Ok::<_, std::convert::Infallible>((file(to(&files.to_string())), place)));
        files += 1;
    }
    assert!(files == 4096 && warnings.sentences()[0].contains("more than 4096 files"));
}

#[test]
fn a_url_that_hangs_or_is_too_large_costs_only_its_part() {
    let settings = json!({ "spec": with_parameter("https://other.test/p") });
    let rig = Rig::with(settings.clone(), |_| answer(0, ""));
    rig.assert_warns(&["not fetched within", "one parameter"]);
    assert!(rig.service.relist_ms().is_finite());
    let rig = Rig::with(settings, |_| (200, Vec::new(), vec![0; belljar_base::limits::DOCUMENT_BYTES + 1]));
    rig.assert_warns(&["exceed the limit", "one parameter"]);
    assert!(rig.service.relist_ms().is_infinite());
}
