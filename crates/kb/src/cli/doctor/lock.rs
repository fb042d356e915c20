//! Checks whether somebody with a made-up key reaches the model through the gateway.

use super::{
    chat::greeting,
    gateway::{Answer, Gateway},
    report::{Checked, Finding},
};
use llmgw_protocol::KEY_PREFIX;

const ADMIT: &str = "Set the plugin's `admit` to \"known\"";

pub async fn check(gateway: &Gateway, model: &str) -> Checked {
    let made_up = hex::encode(std::array::from_fn::<_, 24, _>(|_| fastrand::u8(..)));
    let ask = async |token: String, knowledge: Option<&str>| {
        let stranger = gateway.as_stranger(token);
        is_admitted(&stranger.send(stranger.chat_in(knowledge).json(&greeting(model))).await?)
    };
    // The filter treats the two differently: under a default it asks the service, and for `none` it need not.
    let ours = format!("{KEY_PREFIX}{made_up}");
    if !ask(ours.clone(), None).await? && !ask(ours, Some("none")).await? {
        return Ok(Finding::ok("a made-up key is refused"));
    }
    match ask(made_up, None).await {
        Ok(true) => Ok(Finding::warning("the model answers anybody: a made-up key of any form will do").fix(
            format!("{ADMIT}, or require a JWT at the gateway. If it is meant to be open, pass --skip lock."),
        )),
        _ => Err(Finding::failed("a made-up key unlocks the model server, if it looks like one of ours")
            .fix(format!(
                "Something adds the server's own key for a caller whom nobody has checked, as the first \
                 release of the filter does with `upstream.key_env`. Upgrade the filter. {ADMIT}."
            ))),
    }
}

fn is_admitted(answer: &Answer) -> Checked<bool> {
    match answer.status {
        401 | 403 => Ok(false),
        _ if answer.is_completion() => Ok(true),
        _ => Err(Finding::unknown(format!("a made-up key was answered with {answer}"))),
    }
}
