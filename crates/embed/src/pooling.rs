//! How a model's vectors for tokens become one for the text, as Sentence Transformers' files declare it.

use crate::{
    Error,
    files::{CONFIG, MODULES, ModelFiles, POOLING},
    model_error,
};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pooling {
    Mean,
    First,
    Last,
}

impl Pooling {
    /// Refuses a model that needs any step which is not done here.
    pub(crate) fn declared(files: &ModelFiles) -> Result<Self, Error> {
        let mut file = None;
        for module in files.json(MODULES)?.as_array().into_iter().flatten() {
            match module["type"].as_str().and_then(|path| path.rsplit('.').next()).unwrap_or_default() {
                "Transformer" | "Normalize" => {}
                "Pooling" => file = module["path"].as_str().map(|folder| format!("{folder}/config.json")),
                other => {
                    return Err(model_error(format!(
                        "{MODULES} lists a {other} module, which its ONNX graph does not include"
                    )));
                }
            }
        }
        let (is_listed, file) = (file.is_some(), file.unwrap_or_else(|| POOLING.into()));
        match files.json(&file)? {
            Value::Null if is_listed => Err(model_error(format!("{MODULES} lists {file}, which is missing"))),
            Value::Null if is_decoder(&files.json(CONFIG)?) => Err(model_error(format!(
                "it is a decoder, and has no {POOLING} to say which token stands for a text"
            ))),
            Value::Null => Ok(Self::Mean),
            settings => Self::of(&settings).map_err(|fault| model_error(format!("{file} {fault}"))),
        }
    }

    /// What the first release did, right or wrong.
    pub(crate) fn released(files: &ModelFiles) -> Self {
        let is_first = files.json(POOLING).is_ok_and(|it| it["pooling_mode_cls_token"] == true);
        if is_first { Self::First } else { Self::Mean }
    }

    fn of(settings: &Value) -> Result<Self, String> {
        if settings["include_prompt"] == false {
            return Err("sets include_prompt to false, which is not supported".into());
        }
        let flags = settings.as_object().into_iter().flatten().filter(|(_, is_set)| **is_set == true);
        let modes: Vec<_> = match &settings["pooling_mode"] {
            Value::String(mode) => vec![mode.as_str()],
            Value::Array(modes) => modes.iter().map(|mode| mode.as_str().unwrap_or("?")).collect(),
            _ => flags.filter_map(|(key, _)| key.strip_prefix("pooling_mode_")).collect(),
        };
        match modes[..] {
            // Dividing by a root of the length changes nothing in a unit vector.
            ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Self::Mean),
            ["cls" | "cls_token"] => Ok(Self::First),
            ["lasttoken"] => Ok(Self::Last),
            _ => Err(format!(
                "asks for the pooling {modes:?}, and only one of mean, cls and lasttoken is supported"
            )),
        }
    }

    /// One unit vector from a vector for each token.
    pub(crate) fn apply(self, tokens: &[f32], dimensions: usize) -> Vec<f32> {
        let count = tokens.len() / dimensions;
        let (skipped, taken) = match self {
            Self::Mean => (0, count),
            Self::First => (0, 1),
            Self::Last => (count.saturating_sub(1), 1),
        };
        let mut sum = vec![0.0; dimensions];
        for token in tokens.chunks_exact(dimensions).skip(skipped).take(taken) {
            sum.iter_mut().zip(token).for_each(|(total, value)| *total += value);
        }
        let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        sum.iter().map(|value| value / length).collect()
    }
}

fn is_decoder(config: &Value) -> bool {
    let is_causal = config["architectures"][0].as_str().is_some_and(|name| name.ends_with("ForCausalLM"));
    is_causal || config["is_decoder"] == true
}

#[cfg(test)]
mod tests {
    use super::Pooling;

    #[test]
    fn pooling_takes_the_mean_or_one_token() {
        let tokens = [3.0, 0.0, 0.0, 4.0];
        assert_eq!(Pooling::Mean.apply(&tokens, 2), [0.6, 0.8]);
        assert_eq!(Pooling::First.apply(&tokens, 2), [1.0, 0.0]);
        assert_eq!(Pooling::Last.apply(&tokens, 2), [0.0, 1.0]);
    }
}
