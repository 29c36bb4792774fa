use super::*;
use serde_json::{Value, json};

fn parse(text: &str) -> Result<Api, DocumentError> {
    futures_util::FutureExt::now_or_never(Api::parse(text)).unwrap()
}

fn api(path: &str, operation: Value, schemas: Value) -> Api {
    let paths = json!({path: {"post": operation}});
    parse(&json!({"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}).to_string()).unwrap()
}

fn call(path: &str, operation: Value, arguments: &str) -> Result<Outgoing, RequestError> {
    let api = api(path, operation, json!({}));
    let (tool, base) = (api.tools().next().unwrap().0, Url::parse("https://api.test/v1/?key=k").unwrap());
    let request = api.request(&tool, arguments, &base);
    // A helper, which is given the job as JSON, builds the same.
    let job = belljar_base::json::text(&BuildRequest::new(api.operation(&tool).unwrap(), &base));
    let in_helper = serde_json::from_str::<BuildRequest>(&job).unwrap().run(arguments).and_then(|it| it.into_request());
    let parts = |request: &Outgoing| (request.url.clone(), request.headers.clone(), request.body.clone());
    assert_eq!(in_helper.as_ref().map(parts), request.as_ref().map(parts));
    request
}

fn header<'a>(request: &'a Outgoing, name: &str) -> Option<&'a str> {
    request.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
}

#[test]
fn parameters_follow_their_style() {
    let (list, object) = (r#"["a","b c"]"#, r#"{"x":1,"y":2}"#);
    for (location, style, explode, value, expected) in [
        ("path", "simple", false, "12345678901234567890123", "12345678901234567890123?key=k"),
        ("path", "simple", false, r#""a/b?c#d""#, "a%2Fb%3Fc%23d?key=k"),
        ("path", "simple", true, object, "x=1,y=2?key=k"),
        ("path", "label", true, list, ".a.b%20c?key=k"),
        ("path", "matrix", false, object, ";p=x,1,y,2?key=k"),
        ("path", "matrix", true, list, ";p=a;p=b%20c?key=k"),
        ("query", "form", true, list, "?key=k&p=a&p=b%20c"),
        ("query", "form", false, list, "?key=k&p=a,b%20c"),
        ("query", "form", true, r#"{"key":"mine","x":"&"}"#, "?key=k&x=%26"),
        ("query", "form", true, "null", "?key=k"),
        ("query", "spaceDelimited", false, "[1,2]", "?key=k&p=1%202"),
        ("query", "pipeDelimited", false, "[1,2]", "?key=k&p=1%7C2"),
        ("query", "deepObject", true, r#"{"x":[1]}"#, "?key=k&p%5Bx%5D%5B0%5D=1"),
    ] {
        let operation = json!({"parameters": [{"name": "p", "in": location, "style": style, "explode": explode}]});
        let request = call(if location == "path" { "/{p}" } else { "/" }, operation, &format!(r#"{{"p": {value}}}"#));
        assert_eq!(request.unwrap().url.as_str(), format!("https://api.test/v1/{expected}"));
    }
}

#[test]
fn a_path_value_stays_in_its_segment() {
    for value in [json!(".."), json!("."), json!(""), json!("/"), json!("a/../b"), json!("..;"), json!([]), json!(null)]
    {
        assert!(call("/a/{p}", json!({}), &json!({"p": value}).to_string()).is_err(), "{value}");
    }
    assert!(call("/{a}{b}", json!({}), r#"{"a":".","b":"."}"#).is_err());
    assert_eq!(call("//other.test/a", json!({}), "{}").unwrap().url.host_str(), Some("api.test"));
}

#[test]
fn headers_cookies_and_clashing_names() {
    let operation = json!({"parameters": [
        {"name": "id", "in": "query", "allowReserved": true},
        {"name": "id", "in": "header"},
        {"name": "id", "in": "cookie"},
        {"name": "q", "in": "query", "content": {"application/json": {}}},
        {"name": "Authorization", "in": "header", "required": true},
        {"name": "Edition", "in": "header", "schema": {"default": 3}},
        {"name": "Version", "in": "header", "required": true, "schema": {"enum": ["2"]}},
    ]});
    let arguments = r#"{"id":"a/b&c","header_id":[1,2],"cookie_id":"a; b","q":"x"}"#;
    let request = call("/", operation.clone(), arguments).unwrap();
    assert_eq!(request.url.query(), Some("key=k&id=a/b%26c&q=%22x%22"));
    for (name, value) in [("id", "1,2"), ("cookie", "id=a%3B%20b"), ("version", "2"), ("edition", "3")] {
        assert_eq!(header(&request, name), Some(value));
    }
    for refused in [r#"{"header_id":"a\r\nb: c"}"#, r#"{"Authorization":"x"}"#, "[]"] {
        assert!(call("/", operation.clone(), refused).is_err(), "{refused}");
    }
}

#[test]
fn bodies_follow_their_media_type() {
    let schema = json!({"properties": {"f": {"format": "binary"}}});
    for (media_type, value, expected) in [
        ("application/json", r#"{"n":12345678901234567890123}"#, r#"{"n":12345678901234567890123}"#),
        ("application/x-www-form-urlencoded", r#"{"a":[1,2],"b":"&"}"#, "a=1&a=2&b=%26"),
        ("text/plain", r#""a\nb""#, "a\nb"),
        ("multipart/form-data", r#"{"a\"\n":1}"#, "name=\"a%22%0A\"\r\n\r\n1\r\n--"),
        (
            "multipart/form-data",
            r#"{"f":{"data":"aGk=","mimeType":"a/b"}}"#,
            "\"f\"\r\nContent-Type: a/b\r\n\r\nhi\r\n",
        ),
    ] {
        let operation = json!({"requestBody": {"content": {media_type: {"schema": schema}}}});
        let request = call("/", operation, &format!(r#"{{"body":{value}}}"#)).unwrap();
        assert!(header(&request, "content-type").unwrap().starts_with(media_type));
        assert!(str::from_utf8(&request.body.unwrap()).unwrap().contains(expected), "{value}");
    }
}

#[test]
fn schemas_are_self_contained_and_capped() {
    let to = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    let node = json!({"required": ["id", "n"], "x-a": 1, "properties": {
        "id": {"readOnly": true},
        "n": {"type": "number", "nullable": true, "minimum": 0, "exclusiveMinimum": true},
        "example": to("Node"), "big": to("Big"), "far": {"$ref": "other.json#/A"},
    }});
    let operation = json!({"requestBody": {"content": {"application/json": {"schema": to("Node")}}}});
    let api = api("/", operation, json!({"Node": node, "Unused": {}, "Big": {"description": "a".repeat(40_000)}}));
    let expected = json!({"Node": {"required": ["n"], "properties": {
        "id": {"readOnly": true}, "n": {"type": ["number", "null"], "exclusiveMinimum": 0},
        "example": {"$ref": "#/$defs/Node"}, "big": {}, "far": {},
    }}});
    assert_eq!(api.tools().next().unwrap().1.input_schema.as_ref().unwrap().read()["$defs"], expected);
}

#[test]
fn yaml_has_anchors_merges_and_integer_keys() {
    let text = "\u{feff}openapi: 3.1
servers: [{url: 'https://a.test:{port}', variables: {port: {default: 8443}}}]
x-ok: &ok {operationId: same, responses: {200: {content: {application/json: {schema: {type: string}}}}}}
paths:
  /a/{id}: {get: *ok, delete: {<<: *ok}, put: {<<: *ok, operationId: own}, post: {}}";
    let api = parse(text).unwrap();
    assert_eq!(api.server_url().unwrap(), "https://a.test:8443");
    let tools: Vec<_> = api.tools().collect();
    let found: Vec<_> = tools.iter().map(|(name, spec)| (name.as_str(), spec.annotations.is_read_only())).collect();
    assert_eq!(found, [("same_get_a_id", true), ("own", false), ("post_a_id", false), ("same_delete_a_id", false)]);
    assert_eq!(*tools[1].1.output_schema.as_ref().unwrap().read(), json!({"type": "string"}));
}

#[test]
fn unusable_documents_say_why() {
    let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for (text, expected) in [
        ("swagger: '1.2'".to_owned(), "1.2 is not supported"),
        (String::new(), "empty"),
        ("// Pets\n{}".to_owned(), "a comment"),
        ("<html>".to_owned(), "not an OpenAPI"),
        ("{\"a\":".to_owned(), "not valid JSON"),
        ("a: &a [*a]".to_owned(), "own anchor"),
        (format!("a0: &a0 x\n{doubling}"), "aliases expand"),
        ("- ".repeat(100_000), "nested"),
        ("{\"a\":".repeat(100_000), "nested more than 128"),
    ] {
        let error = parse(&text).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn replies_become_values() {
    for (media_type, body, expected) in [
        ("application/json", &b" [12345678901234567890123]\n"[..], "[12345678901234567890123]"),
        ("application/json", b"{", r#""{""#),
        ("application/json", b"", "null"),
        ("text/plain", b"1", r#""1""#),
        ("image/png", b"hi", r#"{"type":"image","data":"aGk=","mimeType":"image/png"}"#),
        ("application/zip", b"\xff", r#"{"type":"blob","data":"/w==","mimeType":"application/zip"}"#),
    ] {
        assert_eq!(reply(200, media_type, body).unwrap(), expected);
    }
    let (message, detail) = reply(404, "application/json", br#"{"a":1}"#).unwrap_err();
    assert_eq!((&*message, detail.get()), (r#"HTTP 404: {"a":1}"#, r#"{"a":1}"#));
    assert!(reply(500, "text/html", "é".repeat(50_000).as_bytes()).unwrap_err().0.len() < 1100);
}
