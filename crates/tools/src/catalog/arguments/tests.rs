use super::{ArgumentRules, Cow, Leeway};

/// Schema, arguments, and the message if there is one.
const CASES: &str = r##"
{"properties":{"a":{"items":{"$ref":"#"}},"n":{"type":"string"}}} | {"a":[{"n":1}]} | a[0].n: expected string, got number
{"required":["userId"]} | {"user_id":1} | userId: missing required field (got "user_id")
{"properties":{"path":{}},"additionalProperties":false} | {"pth":1} | pth: unknown field (did you mean "path"?)
{"anyOf":[{"type":"string"},{"type":"null"}]} | 1 | arguments: expected string or null, got number
{"oneOf":[{"properties":{"k":{"const":1}}},{"required":["r"]}]} | {"k":2} | r: missing required field
{"items":{"enum":[1]}} | [1.0,2] | [1]: expected 1, got 2
{"items":false} | [1,2,3,4] | [0]: not allowed; [1]: not allowed; [2]: not allowed
{"prefixItems":[{"minimum":0,"exclusiveMinimum":true}]} | [0] | [0]: must be more than 0
{"pattern":"^[a-z]+$"} | "A" | arguments: must match "^[a-z]+$"
{"$ref":"#/$defs/a%20b","$defs":{"a b":{"maxLength":1}}} | "éé" | arguments: takes at most 1 characters, has 2
{"type":"integer"} | 123456789012345678901234567890
{"enum":["a"],"nullable":true} | null
{"oneOf":[{},{}],"type":"file","format":"email","$ref":"other.json"} | "x"
{"allOf":[{"pattern":"^(?=a)"},{"pattern":"^[[:alpha:]]$"},{"pattern":"\\<a"}]} | "1"
{"pattern":"^\\w$"} | "é"
{"patternProperties":{"\\p{L}":{}},"additionalProperties":false} | {"a":1}
{"allOf":[{"$ref":"#"},{"$ref":"#"}]} | 1
{"items":{"type":"string","maxLength":1}} | ["\ud83d"]
{"items":{"type":"string"}} | ["\ud83d",1] | [1]: expected string, got number
{"allOf":[{"properties":{"a":{}},"additionalProperties":false},{"properties":{"b":{}}}]} | {"a":1,"b":1}
{"allOf":[{"properties":{"a":{}},"additionalProperties":false},{"properties":{"b":{}}}]} | {"c":1} | c: unknown field
{"additionalProperties":false,"oneOf":[{"properties":{"a":{}}},{"patternProperties":{"^b":{}}}]} | {"a":1,"bb":1}
{"properties":{"id":{}},"anyOf":[{"properties":{"a":{}},"additionalProperties":false}]} | {"id":1,"a":1}
{"anyOf":[{"required":["a"],"additionalProperties":false},{"required":["b"],"additionalProperties":false}]} | {"a":1}
{"anyOf":[{"required":["a"],"additionalProperties":false},{"required":["b"],"additionalProperties":false}]} | {"a":1,"b":1} | b: unknown field
{"properties":{"a":{"additionalProperties":false},"b":{}}} | {"a":{"b":1}} | a.b: unknown field
{"oneOf":[{"type":"number"},{"type":"integer"}]} | 1
{"discriminator":{"propertyName":"k"},"oneOf":[{"additionalProperties":false}]} | {"k":"cat"}
{"discriminator":{"propertyName":"k"},"oneOf":[{"additionalProperties":false}]} | {"j":"cat"} | j: unknown field
{"discriminator":{"propertyName":"k"},"additionalProperties":false} | {"k":"cat","lives":9}
{"oneOf":[{"allOf":[{"$ref":"#"},{"$ref":"#"},{"required":["lives"]}]}]} | {} | lives: missing required field
{"allOf":[{"properties":{"id":{"allOf":[{"readOnly":true}]}}},{"required":["id","n"]}]} | {} | n: missing required field
{"required":["a","b"],"properties":{"a":{"default":0},"b":{"default":null}}} | {} | b: missing required field
{"allOf":[{"type":"string"},{"nullable":true}]} | null
{"type":["string","null"],"enum":["a"]} | null
{"enum":["a"]} | null | arguments: expected "a", got null
{"type":"string","enum":["a",null]} | null
{"type":"string","enum":["a",1]} | "1"
{"type":"string","enum":["a",1]} | "2" | arguments: expected "a" or 1, got "2"
{"type":"array","enum":["a","b"]} | ["b","a"]
{"type":"object","oneOf":[{"type":"string","minLength":2},{"type":"array"}]} | "ab"
{"type":"object","oneOf":[{"required":["a"]}]} | "ab" | arguments: expected object, got string
{"items":[{"type":"integer","format":"int64"},{"type":"string","format":"int64"}]} | ["9007199254740993",9007199254740993]
{"type":"integer","format":"int64"} | "x" | arguments: expected integer, got string
{"type":"integer","maximum":9223372036854775807} | 9223372036854775807
{"minLength":2,"maxLength":2} | "😀"
{"pattern":"/[a-z]+/i"} | "A"
{"maximum":9} | 1e999 | arguments: number out of range at line 1 column 5"##;

fn check(schema: &serde_json::Value, arguments: &str) -> Result<(), String> {
    super::check(schema, arguments).map_err(|mismatch| mismatch.to_string())
}

fn rules(schema: &serde_json::Value, leeway: Leeway) -> ArgumentRules<'_> {
    ArgumentRules { schema: Cow::Borrowed(schema), leeway: Cow::Owned(leeway), omits_nulls: false }
}

#[test]
fn what_travels_as_text_may_be_spelled_either_way() {
    let list = serde_json::json!({ "type": "array", "items": { "type": "integer", "minimum": 1 } });
    let properties = serde_json::json!({ "id": { "type": "string" }, "ns": list, "body": { "type": "string" } });
    let schema = serde_json::json!({ "properties": properties, "additionalProperties": false });
    let rules = rules(&schema, Leeway { ignored: vec!["key".into()], as_text: vec!["id".into(), "ns".into()] });
    for (arguments, expected) in [
        (r#"{"id":7,"ns":["1",2],"key":1}"#, None),
        (r#"{"ns":"1,2"}"#, None),
        (r#"{"ns":0}"#, Some("ns[0]: must be at least 1")),
        (r#"{"ns":["ten"]}"#, Some("ns[0]: expected integer, got string")),
        (r#"{"id":{}}"#, Some("id: expected string, got object")),
        (r#"{"id":7,"body":7}"#, Some("body: expected string, got number")),
    ] {
        assert_eq!(rules.check(arguments).0.map(|it| it.to_string()).as_deref(), expected, "{arguments}");
    }
}

#[test]
fn depth_and_size_hide_no_problem() {
    let schema = serde_json::json!({ "required": ["id"], "additionalProperties": { "items": { "$ref": "#" } } });
    for filler in ["[".repeat(500) + &"]".repeat(500), format!("[{}0]", "0,".repeat(super::MOST_STEPS))] {
        assert_eq!(check(&schema, &format!(r#"{{"id":1,"a":{filler}}}"#)), Ok(()));
        let problem = check(&schema, &format!(r#"{{"a":{filler}}}"#));
        assert_eq!(problem.err().as_deref(), Some("id: missing required field"));
    }
}

#[test]
fn a_dear_pattern_is_bounded_and_hides_no_other_problem() {
    let names = serde_json::json!({ "items": { "pattern": r"[a-z0-9-]{1,255}\.[a-z]+" } });
    let schema = serde_json::json!({ "properties": { "names": names, "n": { "type": "number" } } });
    let arguments = serde_json::json!({ "names": vec!["a".repeat(1000); 200], "n": "1" }).to_string();
    let (problem, ms) = rules(&schema, Leeway::default()).check(&arguments);
    assert_eq!(problem.map(|it| it.to_string()).as_deref(), Some("n: expected number, got string"));
    assert!(ms > 0.0);
    assert!(check(&schema, r#"{"names":["no-dot"]}"#).is_err_and(|it| it.starts_with("names[0]: must match")));
}

#[test]
fn what_is_cut_from_a_huge_argument_is_not_missed() {
    let row = serde_json::json!({ "required": ["id"], "additionalProperties": false, "properties": { "id": {} } });
    let rows = serde_json::json!({ "minItems": 60_000, "items": row });
    let schema = serde_json::json!({ "required": ["last"], "properties": { "rows": rows, "last": row } });
    let rows = r#"{"id":1},"#.repeat(60_000);
    assert_eq!(check(&schema, &format!(r#"{{"rows":[{rows}{{"id":1}}],"last":{{"id":1}}}}"#)), Ok(()));
    let problem = check(&schema, &format!(r#"{{"rows":[{{}},{rows}{{}}],"last":{{}}}}"#));
    assert_eq!(problem.err().as_deref(), Some("rows[0].id: missing required field; last.id: missing required field"));
}

#[test]
fn only_what_is_surely_wrong_is_refused() {
    for case in CASES.trim().lines() {
        let parts: Vec<_> = case.split(" | ").collect();
        let schema = serde_json::from_str(parts[0]).expect(case);
        assert_eq!(check(&schema, parts[1]).err().as_deref(), parts.get(2).copied(), "{case}");
    }
}
