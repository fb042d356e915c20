use super::*;
use llmgw_protocol::{Identity, Selection, code};

const MANIFEST: &str = "
models: [{name: m}]
scopes: [acme/support/desk, acme/sales/deals, globex]
collections:
  - {path: acme/handbook, model: m}
  - {path: acme/faq, model: m}
  - {path: acme/Çalışan El Kitabı, model: m}
  - {path: acme/support/faq, model: m}
  - {path: acme/support/desk/macros, model: m}
  - {path: acme/sales/faq, model: m}
  - {path: globex/plans, model: m}
members: [{project: acme/support/desk, user: u1}]
bindings:
  - {group: support, scope: acme/support}
  - {group: sales, scope: acme/sales}
  - {subject: boss, scope: globex, issuer: https://globex.test}
  - {peer: spiffe://acme/bot, scope: acme/support/desk}
";

fn catalog() -> Catalog {
    let mut catalog = Catalog::default();
    serde_yaml_ng::from_str::<Manifest>(MANIFEST).unwrap().apply_to(&mut catalog).unwrap();
    catalog
}

fn key(catalog: &mut Catalog, holder: Holder) -> Credentials {
    Credentials::Key(catalog.create_key(holder, false, String::new()).unwrap().0)
}

/// The paths selected, or the error's code.
fn select(catalog: &Catalog, credentials: &Credentials, selection: serde_json::Value) -> String {
    let selection: Selection = serde_json::from_value(selection).unwrap();
    let caller = catalog.caller(credentials, &selection);
    match caller.and_then(|caller| catalog.select(&caller, &selection.collections)) {
        Ok(collections) => collections.iter().map(|it| it.path()).collect::<Vec<_>>().join(" "),
        Err(cause) => cause.code.unwrap().into(),
    }
}

fn named(names: &[&str]) -> serde_json::Value {
    serde_json::json!({"collections": names})
}

#[test]
fn a_name_is_an_id_first_and_then_the_nearest_name_in_any_case() {
    let mut catalog = catalog();
    let desk = key(&mut catalog, Holder::Scope("acme/support/desk".into()));
    assert_eq!(select(&catalog, &desk, named(&["FAQ", "faq", "acme/faq"])), "acme/support/faq acme/faq");
    for name in ["ÇALIŞAN EL KİTABI", "çalışan el kitabı", "C\u{327}alıs\u{327}an El Kitabı"] {
        assert_eq!(select(&catalog, &desk, named(&[name])), "acme/Çalışan El Kitabı");
    }
    let handbook = catalog.find_readable(&Caller::admin(), "handbook").unwrap().clone();
    let impostor = format!("acme/support/desk/{}", handbook.id);
    catalog.create_collection(&Caller::admin(), &impostor, handbook.settings).unwrap();
    assert_eq!(select(&catalog, &desk, named(&[&handbook.id])), "acme/handbook");
}

#[test]
fn a_personal_key_has_a_scope_only_in_its_users_projects() {
    let mut catalog = catalog();
    let personal = key(&mut catalog, Holder::User("u1".into()));
    let within = |project: &str| serde_json::json!({"collections": ["macros"], "project": project});
    for project in ["acme/support/desk", &catalog.scope("acme/support/desk").unwrap().id] {
        assert_eq!(select(&catalog, &personal, within(project)), "acme/support/desk/macros");
    }
    for project in ["acme/sales/deals", "acme/support", "acme", "nowhere"] {
        assert_eq!(select(&catalog, &personal, within(project)), code::NOT_A_MEMBER);
    }
    assert_eq!(select(&catalog, &personal, named(&["handbook"])), code::COLLECTION_NOT_FOUND);
    let other = key(&mut catalog, Holder::Scope("acme".into()));
    assert_eq!(select(&catalog, &other, within("acme/support/desk")), code::COLLECTION_NOT_FOUND);
}

#[test]
fn the_nearest_default_is_in_force_without_what_is_unreadable() {
    let mut catalog = catalog();
    let personal = key(&mut catalog, Holder::User("u1".into()));
    let own = format!("key:{}", catalog.keys.iter().next().unwrap().id);
    for (target, names, expected) in [
        ("acme", &["handbook", "acme/sales/faq"][..], "acme/handbook"),
        ("acme/support", &["faq"], "acme/support/faq"),
        ("acme/support/desk", &[], ""),
        ("user:u1", &["plans", "macros"], "acme/support/desk/macros"),
        (&own, &["acme/faq"], "acme/faq"),
    ] {
        let collections = names.iter().map(|name| name.to_string()).collect();
        catalog
            .set_default(DefaultList { target: target.into(), collections, ..DefaultList::default() })
            .unwrap();
        assert_eq!(
            select(&catalog, &personal, serde_json::json!({"project": "acme/support/desk"})),
            expected
        );
    }
}

#[test]
fn an_identity_reads_from_the_scopes_that_it_is_bound_to() {
    let catalog = catalog();
    let ask = |identity: serde_json::Value, name: &str, project: Option<&str>| {
        let identity: Identity = serde_json::from_value(identity).unwrap();
        let selection = serde_json::json!({"collections": [name], "identity": identity, "project": project});
        select(&catalog, &Credentials::Gateway, selection)
    };
    let both = serde_json::json!({"groups": ["support", "sales", "other"]});
    assert_eq!(ask(both.clone(), "acme/sales/faq", None), "acme/sales/faq");
    assert_eq!(ask(both.clone(), "faq", None), code::AMBIGUOUS_COLLECTION);
    assert_eq!(ask(both.clone(), "faq", Some("acme/sales")), "acme/sales/faq");
    assert_eq!(ask(both.clone(), "macros", Some("acme/support/desk")), code::NOT_A_MEMBER);
    assert_eq!(ask(both, "plans", None), code::COLLECTION_NOT_FOUND);
    assert_eq!(ask(serde_json::json!({"peer": "spiffe://acme/bot"}), "faq", None), "acme/support/faq");
    let boss = |issuer| serde_json::json!({"subject": "boss", "issuer": issuer});
    assert_eq!(ask(boss("https://globex.test"), "plans", None), "globex/plans");
    for stranger in [
        boss("https://acme.test"),
        serde_json::json!({}),
        serde_json::json!({"subject": "boss"}),
        serde_json::json!({"subject": "spiffe://acme/bot"}),
        serde_json::json!({"subject": "support"}),
        serde_json::json!({"groups": ["support\u{1f}acme/support", "Support", "sup"]}),
    ] {
        assert_eq!(ask(stranger, "handbook", None), code::NOT_A_MEMBER);
    }
}

#[test]
fn a_catalog_comes_back_whole_from_its_stored_records() {
    let mut catalog = catalog();
    key(&mut catalog, Holder::User("u1".into()));
    catalog.calibrate("m", Calibration { dimensions: 3, unrelated_cosine: 0.1 }).unwrap();
    catalog
        .set_default(DefaultList {
            target: "acme".into(),
            collections: vec!["faq".into()],
            ..DefaultList::default()
        })
        .unwrap();
    let (mut restored, records) = (Catalog::default(), Catalog::default().changes_to(&catalog));
    records.iter().for_each(|record| restored.restore(&record.kind, &record.json).unwrap());
    assert_eq!((records.len(), restored.changes_to(&catalog).len()), (21, 0));
}

#[test]
fn a_default_that_loses_its_last_collection_no_longer_hides_the_one_above() {
    let mut catalog = catalog();
    let [desk, sales] =
        ["acme/support/desk", "acme/sales"].map(|it| key(&mut catalog, Holder::Scope(it.into())));
    for (target, names) in
        [("acme", &["handbook"][..]), ("acme/support/desk", &["macros"]), ("acme/sales", &[])]
    {
        let collections = names.iter().map(|name| name.to_string()).collect();
        catalog
            .set_default(DefaultList { target: target.into(), collections, ..DefaultList::default() })
            .unwrap();
    }
    let macros = catalog.collection_at("acme/support/desk/macros").unwrap().id.clone();
    catalog.remove_collections(&[macros].into());
    assert_eq!(select(&catalog, &desk, named(&[])), "acme/handbook");
    assert_eq!(select(&catalog, &sales, named(&[])), "");
}

#[test]
fn an_id_follows_its_record_through_renames_and_not_past_its_removal() {
    let mut catalog = catalog();
    let plans = catalog.collection_at("GLOBEX/Plans").unwrap().clone();
    catalog.put_collection(Collection { name: "ideas".into(), ..plans.clone() }).unwrap();
    let scope = catalog.rename_scope("globex", "initech").unwrap();
    assert_eq!(catalog.collection_by_id(&plans.id).unwrap().path(), "initech/ideas");
    assert_eq!(catalog.scope(&scope.id).unwrap().path, "initech");
    assert!(catalog.collection_at("initech/plans").is_none());

    catalog.remove_collections(&[plans.id.clone()].into());
    catalog.create_collection(&Caller::admin(), "initech/ideas", plans.settings).unwrap();
    assert!(catalog.collection_by_id(&plans.id).is_none());
}
