//! Any schema or OpenAPI document gives TypeScript that parses, and no argument steers a request elsewhere.

use crate::Target;
use crate::support::{as_json, joined, parts, syntax_error};
use belljar_gateway::openapi::Api;
use belljar_tools::catalog::{check_arguments, declare_all};
use belljar_tools::{Catalog, CatalogEntry, ToolSpec};
use oxc_span::SourceType;
use serde_json::{Value, json};
use url::Url;

pub const TARGET: Target = Target {
    name: "schema",
    check,
    seeds,
    words: r##""$ref":"#" "$id":"a", "allOf":[{}], "anyOf":[{}], "oneOf":[{}], "enum":[1], "const":-1, "nullable":true,
        "items":{}, "items":[{}], "prefixItems":[{}], "additionalItems":false, "additionalProperties":false, "type":"array",
        "patternProperties":{"a":{}}, "required":["a"], "minItems":1, "multipleOf":2, "uniqueItems":true, "minimum":1,
        "description":"*/", "readOnly":true, "format":"binary", "explode":false, "allowReserved":true, "integer" "null"
        "new" "constructor" true {} [] \u2028 %2e .. ; ? # matrix label deepObject spaceDelimited pipeDelimited cookie
        multipart/form-data application/x-www-form-urlencoded text/plain"##,
};

fn seeds() -> Vec<Vec<u8>> {
    joined(&[
        &[
            r##"{"type":"object","required":["a"],"properties":{"a":{"$ref":"#/$defs/n"},"b-c":{"type":["string","null"],
            "pattern":"^[a-z]+$"}},"$defs":{"n":{"anyOf":[{"enum":[1,"x"]},{"items":{"$ref":"#/$defs/n"}}]}}}"##,
            r#"{"a":[1,["x"]],"b-c":"Z"}"#,
            "shop.get-stock",
        ],
        &[
            r#"{"allOf":[{"prefixItems":[{"type":"integer"},true]},{"maxItems":3}]}"#,
            r#"[1,{"a":{"2024":null}}]"#,
            "new",
        ],
        &[
            r##"{"openapi":"3.0.3","paths":{"/a/{id}":{"put":{"parameters":[{"name":"id","in":"path","style":"simple"},
            {"name":"q","in":"query"},{"name":"h","in":"header"}],"requestBody":{"content":{"application/json":{"schema":
            {"$ref":"#/c/P"}}}}}}},"c":{"P":{"properties":{"p":{"$ref":"#/c/P"}}}}}"##,
            r#"{"id":["x","y"],"q":{"a":1},"h":"v","body":{"p":{}}}"#,
        ],
        &[
            "openapi: 3.1.0\nservers: [{url: '/{v}'}]\npaths:\n  /{a}{b}: &item\n    get:\n      operationId: one\n      \
            responses: {200: {content: {'*/*': {schema: {type: string}}}}}\n  /c: {<<: *item}",
            r#"{"a":".","b":"x"}"#,
        ],
        &[
            r##"{"swagger":"2.0","host":"a","paths":{"/a":{"$ref":"#/b/c"}},"b":{"$ref":"#d"},"e":{"$id":"f","$anchor":"d","c":
            {"post":{"consumes":["*/*"],"parameters":[{"name":"q","in":"query","type":"array","collectionFormat":"ssv"},
            {"name":"f","in":"formData","type":"file"}]}}}}"##,
            r#"{"q":[1,2],"body":{"f":{"data":"aGk="}}}"#,
        ],
    ])
}

fn check(input: &[u8]) -> bool {
    let Some([document, arguments, name]) = parts(input) else { return false };
    if let Some(Ok(api)) = futures_util::FutureExt::now_or_never(Api::parse(document)) {
        api.server_url();
        let tools: Vec<_> = api.tools().collect();
        tools.iter().for_each(|(name, _)| check_request(&api, name, arguments));
        check_tools(tools, arguments);
        return true;
    }
    let Ok(schema) = serde_json::from_str::<Value>(document) else { return false };
    // A check may refuse only what is surely wrong.
    assert_eq!(check_arguments(&json!({ "anyOf": [false, { "const": schema }] }), document), Ok(()));
    let spec = ToolSpec { description: name.to_owned(), input_schema: Some(schema.into()), ..ToolSpec::default() };
    check_tools(vec![(name.to_owned(), spec.clone()), (name.replace('-', "_"), spec)], arguments);
    true
}

fn check_tools(tools: Vec<(String, ToolSpec)>, json: &str) {
    let entries = tools.into_iter().map(|(name, spec)| CatalogEntry::of_host(&name, spec));
    let catalog = Catalog::new(entries.collect(), &Catalog::default());
    for tool in catalog.tools() {
        assert_eq!(catalog.find(&tool.path.to_string()).map(|found| &found.name), Some(&tool.name));
        if as_json(json).is_some() {
            _ = tool.spec.input_schema.as_ref().map(|schema| check_arguments(schema.tree(), json));
            tool.observe(json, &None);
            tool.observe(r#"{"a":[]}"#, &None);
        }
    }
    catalog.search(json);
    let declarations = declare_all(catalog.tools().iter().map(|tool| (tool, None)));
    assert_eq!(syntax_error(&declarations, SourceType::d_ts()), None, "{declarations}");
}

fn check_request(api: &Api, tool: &str, arguments: &str) {
    let base = Url::parse("https://service.test/v1/?key=1").expect("it is a URL");
    let Ok(request) = api.request(tool, arguments, &base) else { return };
    let url = &request.url;
    assert!(url.origin() == base.origin() && url.path().starts_with(base.path()) && url.fragment().is_none(), "{url}");
    assert_eq!(url.query_pairs().next(), base.query_pairs().next(), "{url}");
    assert!(request.headers.iter().all(|(name, value)| !format!("{name}{value}").contains(char::is_control)));
}
