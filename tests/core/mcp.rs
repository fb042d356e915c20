//! Credentials go with an MCP request to the retrieval service, and with nothing else to anywhere.

use crate::Rng;
use crate::proxy::{Proxy, World};
use llmgw_rag::config::Config;
use llmgw_rag::worker::Worker;
use serde_json::json;
use std::rc::Rc;

const IDENTITY: &str = "%7B%22peer%22%3A%22spiffe%3A%2F%2Fa%2F%C3%A9%22%7D";

fn worker(mtls: bool, paths: &[&str]) -> Rc<Worker> {
    let config = json!({
        "retrieval": {"cluster": "kb", "route_cluster": "route/kb", "secret_env": "gateway-secret"},
        "embeddings": {"cluster": "e"}, "upstream": {"key_env": "model-key"},
        "identity": {"mtls": mtls}, "paths": {"mcp": paths},
    });
    let config = Config::parse(config.to_string().as_bytes(), &|name| Some(name.to_owned()));
    Rc::new(Worker::new(config.unwrap()))
}

#[test]
fn only_the_service_is_told_who_calls() {
    let lines = [
        ("authorization", "Bearer llmgw_k"),
        ("authorization", "Bearer foreign"),
        ("x-api-key", "llmgw_k"),
        ("x-llmgw-key", "llmgw_k"),
        ("api-key", "llmgw_unread"),
        ("x-llmgw-identity", "forged"),
        ("x-llmgw-sources", "body"),
        ("x-llmgw-project", "p"),
    ];
    let mut introduced = 0;
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let (mtls, endings) = (rng.bool(), rng.choice([&["/mcp"][..], &["/a", "/mcp"], &[]]).unwrap());
        let path = rng.choice(["/x/mcp", "/mcp?q", "/m%63p", "/mcp/", "/x?/mcp"]).unwrap();
        let mut world = World::default();
        world.cluster =
            rng.choice([Some("kb"), Some("route/kb"), Some("e"), Some("kb2"), Some(""), None]).unwrap();
        let is_mcp = matches!(world.cluster, Some("kb" | "route/kb"))
            && !endings.is_empty()
            && !matches!(path, "/mcp/" | "/x?/mcp");
        let sent: Vec<_> = (0..rng.u8(..6)).map(|_| rng.choice(lines).unwrap()).collect();
        let target = [(":method", rng.choice(["GET", "POST", "DELETE"]).unwrap()), (":path", path)];

        let mut proxy = Proxy::new(&worker(mtls, endings), world, &[&target[..], &sent].concat());
        proxy.answer_all_well();
        proxy.frame(b"{", false);
        assert!(proxy.forwarded == b"{" && proxy.world.calls <= u32::from(!is_mcp), "seed {seed}");
        let got: Vec<_> =
            proxy.world.request_headers[2..].iter().map(|(name, value)| (&**name, &**value)).collect();
        let sent_on = format!("{got:?}");
        assert!(!sent_on.contains("llmgw_") && !sent_on.contains("gateway-secret"), "seed {seed}: {sent_on}");
        let offered: Vec<_> = proxy.world.offered.iter().map(|(name, value)| (&**name, &**value)).collect();
        if !is_mcp {
            assert!(!sent_on.contains("llmgw") && offered.is_empty(), "seed {seed}: {sent_on}");
            continue;
        }
        let mut expected: Vec<_> =
            sent.iter().copied().filter(|(name, _)| *name == "x-llmgw-project").collect();
        let token = if sent.iter().any(|(_, value)| value.ends_with("llmgw_k")) {
            Some("Bearer llmgw_k")
        } else {
            expected.extend(mtls.then_some(("x-llmgw-identity", IDENTITY)));
            mtls.then_some("Bearer gateway-secret")
        };
        let token = token.map(|token| ("llmgw.mcp.authorization", token));
        assert_eq!((got, offered), (expected, Vec::from_iter(token)), "seed {seed}");
        introduced += 1;
    }
    assert!(introduced > 300, "{introduced}");
}
