//! Checks who shares the model server's prefix cache, by the cached tokens that it reports.
//!
//! Every request starts with the same new system text, which the filter only ever adds to. So whether
//! that text is found in the cache depends on the salt alone.

use super::{
    gateway::{Gateway, completion},
    report::{Checked, Finding},
};
use llmgw_catalog::hash_secret;
use serde_json::json;

/// One token each, in any common vocabulary.
const FILLER: [&str; 7] = [" one", " two", " three", " four", " five", " six", " seven"];
const SET_SECRET: &str =
    "Set the plugin's `salt` to {\"secret_env\": \"NAME\"}, with a long random secret in NAME.";

pub async fn check(gateway: &Gateway, model: &str, collection: &str, tokens: usize) -> Checked {
    let nonce = hex::encode(fastrand::u64(..).to_le_bytes());
    let system = nonce.clone() + &FILLER.into_iter().cycle().take(tokens).collect::<String>();
    let cached = async |question: &str, knowledge: &str, salt: Option<&str>| {
        let messages = json!([{"role": "system", "content": system}, {"role": "user", "content": question}]);
        let mut body = completion(model, messages);
        if let Some(salt) = salt {
            body["cache_salt"] = salt.into();
        }
        match gateway.try_send(gateway.chat(knowledge, 1).json(&body)).await {
            Ok(answer) if answer.is_completion() => Ok(answer.cached_tokens()),
            Ok(answer) => Err(Finding::unknown(format!("a request of the check was answered with {answer}"))),
            Err(cause) => Err(Finding::unknown(format!("a request of the check got no answer: {cause}"))),
        }
    };

    cached("A", "none", None).await?;
    // A chat template's own opening may be cached for everybody, so a few tokens show nothing.
    let warm = match cached("B", "none", None).await? {
        Some(warm) if warm as usize >= tokens * 2 / 5 => warm,
        Some(_) => {
            return Ok(Finding::unknown("the model server did not cache a repeated prompt").fix(
                "Without a prefix cache there is nothing to leak. If its blocks are long, raise --salt-tokens.",
            ));
        }
        None => {
            return Ok(Finding::unknown("the model server reports no cached tokens").fix(
                "Start vLLM with --enable-prompt-tokens-details. If it has that, raise --salt-tokens.",
            ));
        }
    };
    let shares = async |question, knowledge, salt| {
        cached(question, knowledge, salt)
            .await
            .map(|cached| cached.is_some_and(|cached| cached * 4 > warm * 3))
    };

    let unkeyed = hash_secret(&format!("llmgw-kb\0{collection}"));
    let fault = if shares("C", collection, None).await? {
        "the filter sends no salt, so all tenants share the prefix cache"
    } else if shares("D", "none", Some(&unkeyed[..32])).await? {
        "the salt is honoured, but whoever knows a collection's id can compute it"
    } else {
        return Ok(Finding::ok(format!(
            "honoured and secret: {warm} cached tokens were not shared across salts"
        )));
    };
    if shares("E", "none", Some(&nonce)).await? {
        return Err(Finding::failed("the model server ignores cache_salt, so all tenants share its prefix cache")
            .fix("Use a server that honours it, such as vLLM, or turn its prompt cache off. With one tenant, pass --skip salt."));
    }
    Ok(Finding::warning(fault).fix(SET_SECRET))
}
