//! The configuration's JSON Schema. It is left out of the wasm module.

use super::settings::Settings;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

pub fn schema() -> Value {
    let generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(tidy))
        .into_generator();
    let mut schema = generator.into_root_schema_for::<Settings>();
    schema.insert("title".into(), json!("llmgw-rag plugin configuration"));
    schema.insert("description".into(), json!("See docs/filter.md, to which the links here are relative."));

    // The rules that join keys, which `Config::parse` checks and no type can state.
    schema.insert("dependentRequired".into(), json!({"retrieval": ["embeddings"]}));
    let has_a_source = json!({"anyOf": [
        {"required": ["jwt"]},
        {"required": ["ext_authz"]},
        {"required": ["mtls"], "properties": {"mtls": {"const": true}}},
    ]});
    schema.insert("if".into(), json!({"required": ["identity"], "properties": {"identity": has_a_source}}));
    schema.insert(
        "then".into(),
        json!({"required": ["retrieval"], "properties": {"retrieval": {"required": ["secret_env"]}}}),
    );
    let admits_known = json!({"required": ["admit"], "properties": {"admit": {"const": "known"}}});
    schema.insert("allOf".into(), json!([{"if": admits_known, "then": {"required": ["retrieval"]}}]));
    schema.to_value()
}

fn tidy(schema: &mut Schema) {
    // An optional key may be absent, but the filter takes `null` nowhere.
    if let Some(types) = schema.get_mut("type")
        && let Some([kind, null]) = types.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *types = kind.clone();
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    // Strict validators refuse Rust's names for integers, and the bounds say more.
    schema.remove("format");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
