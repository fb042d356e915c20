//! What the configuration takes and refuses. `tests/filter/test_plugin.py` gives the schema the same cases.

use llmgw_rag::config::{Config, Placement, Salt, SourcesIn, Window};
use serde_json::{Value, json};

fn parse(config: &Value) -> Result<Config, String> {
    let env = |name: &str| match name {
        "SET" => Some("secret".to_owned()),
        "BLANK" => Some(" \n".to_owned()),
        "LINES" => Some("a\nb".to_owned()),
        _ => None,
    };
    Config::parse(config.to_string().as_bytes(), &env)
}

fn cases() -> Value {
    serde_json::from_str(include_str!("../cases/configs.json")).unwrap()
}

#[test]
fn good_configurations_load_and_bad_ones_are_refused_by_name() {
    for config in cases()["good"].as_array().unwrap() {
        assert_eq!(parse(config).err(), None, "{config}");
    }
    for case in cases()["bad"].as_array().unwrap() {
        let complaint = parse(&case[0]).err().unwrap_or_default();
        assert!(complaint.contains(case[1].as_str().unwrap()), "{case}: {complaint}");
    }
    assert!(Config::parse(b"", &|_| None).is_ok());
    assert!(Config::parse(b"{", &|_| None).err().unwrap().contains("not JSON"));
}

#[test]
fn every_secret_must_have_a_usable_value() {
    for key in ["retrieval.secret_env", "embeddings.key_env", "upstream.key_env", "salt.secret_env"] {
        for variable in ["UNSET", "BLANK", "LINES"] {
            let mut config = cases()["good"][0].clone();
            *config.pointer_mut(&format!("/{}", key.replace('.', "/"))).unwrap() = json!(variable);
            match (key, variable) {
                ("salt.secret_env", "LINES") => assert!(parse(&config).is_ok()),
                _ => assert!(parse(&config).err().unwrap().contains(key)),
            }
        }
    }
}

#[test]
fn a_secret_in_place_of_its_variable_is_not_quoted() {
    for secret in ["sk-proj-Abc123", "5f4dcc3b5aa765d6", "5F4DCC3B5AA765D6"] {
        let complaint = parse(&json!({"upstream": {"key_env": secret}})).err().unwrap();
        assert!(complaint.contains("`upstream.key_env` names a variable"), "{complaint}");
        assert!(!complaint.contains(secret), "{complaint}");
    }
}

#[test]
fn the_default_authority_is_a_host_name() {
    for (cluster, authority) in
        [("kb", "kb"), ("outbound|80||kb.ns.svc", "kb.ns.svc"), ("route/ns/kb", "route-ns-kb")]
    {
        let config = parse(&json!({"discover_models": {"cluster": cluster}})).unwrap();
        assert_eq!(config.discover_models.unwrap().authority, authority);
    }
}

/// The keys that lead to each value in an object, however deep.
fn places(value: &Value) -> Vec<Vec<&str>> {
    let mut all = Vec::new();
    for (key, inner) in value.as_object().into_iter().flatten() {
        all.push(vec![key.as_str()]);
        all.extend(places(inner).into_iter().map(|rest| [vec![key.as_str()], rest].concat()));
    }
    all
}

#[test]
fn a_value_of_no_use_is_refused_by_its_path_and_not_quoted() {
    let cases = cases();
    let mut refused = 0;
    for good in cases["good"].as_array().unwrap() {
        for place in places(good) {
            for bad in [json!(null), json!(-424242), json!([["424242"]]), json!({"typo": "424242"})] {
                let mut config = good.clone();
                *place.iter().fold(&mut config, |inner, key| &mut inner[key]) = bad;
                let complaint = parse(&config).err().unwrap_or_else(|| panic!("{config} was taken"));
                assert!(complaint.starts_with(&format!("`{}", place.join("."))), "{config}: {complaint}");
                assert!(!complaint.contains("424242"), "{complaint}");
                refused += 1;
            }
        }
    }
    assert!(refused > 200, "{refused}");
}

#[test]
fn absent_keys_have_their_defaults() {
    let config = parse(&json!({
        "retrieval": {"cluster": "kb", "secret_env": "SET"},
        "embeddings": {"cluster": "e"},
        "discover_models": {"cluster": "m"},
        "models": {"m": {"context_length": 8192.0}},
        "paths": {"responses": []},
        "identity": {"jwt": {"payload_key": "p"}},
    }))
    .unwrap();
    assert_eq!((config.max_body_bytes, config.timeout_ms, config.default_timeout_ms), (1 << 20, 5000, 2000));
    assert_eq!((config.placement, config.sources), (Placement::System, SourcesIn::Header));
    assert!(matches!(config.salt, Salt::Plain) && !config.follow_ups && !config.identity.mtls);
    assert_eq!(config.models["m"], Window { tokens: 8192, media_tokens: 0 });
    assert_eq!(config.services.unwrap().embeddings.endpoint.path, "/v1/embeddings");
    assert_eq!(config.discover_models.unwrap().path, "/v1/models");
    let paths: Vec<_> = config.api_paths.iter().map(|(path, _)| path).chain(&config.passage_paths).collect();
    assert_eq!(paths, ["/chat/completions", "/v1/messages", "/v1/llmgw/passage"]);
    let jwt = config.identity.jwt.unwrap();
    assert_eq!([jwt.subject_claim, jwt.groups_claim], [["sub"], ["groups"]]);
}

#[test]
fn the_manual_quotes_the_built_in_texts() {
    let (config, manual) = (parse(&json!({})).unwrap(), include_str!("../../docs/requests.md"));
    assert!(manual.contains(&config.instruction) && manual.contains(&config.nothing_found));
}
