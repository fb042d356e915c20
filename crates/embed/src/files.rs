//! A model's files, on this machine.

use crate::{Error, model_error};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub const WEIGHTS: [&str; 2] = ["onnx/model.onnx", "model.onnx"];
pub const TOKENIZER: &str = "tokenizer.json";
pub const CONFIG: &str = "config.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub const MODULES: &str = "modules.json";
pub const POOLING: &str = "1_Pooling/config.json";

pub struct ModelFiles {
    pub folder: PathBuf,
    pub weights: PathBuf,
    pub tokenizer: PathBuf,
}

impl ModelFiles {
    pub fn in_folder(folder: &Path) -> Result<Self, Error> {
        let find = |names: &[&str]| {
            names.iter().map(|name| folder.join(name)).find(|path| path.is_file()).ok_or_else(|| {
                Error::NotFound(format!("{} holds no {}", folder.display(), names.join(" or ")))
            })
        };
        Ok(Self { folder: folder.into(), weights: find(&WEIGHTS)?, tokenizer: find(&[TOKENIZER])? })
    }

    /// As `cat model.onnx tokenizer.json | sha256sum` gives it.
    pub fn digest(&self) -> Result<String, Error> {
        let mut digest = Sha256::new();
        for path in [&self.weights, &self.tokenizer] {
            let read = fs::File::open(path).and_then(|mut file| io::copy(&mut file, &mut digest));
            read.map_err(|cause| model_error(format!("{}: {cause}", path.display())))?;
        }
        Ok(format!("{:x}", digest.finalize()))
    }

    pub fn window(&self) -> usize {
        let limits = [(CONFIG, "max_position_embeddings"), (TOKENIZER_CONFIG, "model_max_length")];
        let known = limits.iter().filter_map(|(file, key)| self.json(file).ok()?[key].as_u64());
        known.min().map_or(512, |tokens| tokens as usize)
    }

    /// Null if there is no such file.
    pub fn json(&self, file: &str) -> Result<Value, Error> {
        match fs::read(self.folder.join(file)) {
            Ok(bytes) => {
                serde_json::from_slice(&bytes).map_err(|cause| model_error(format!("{file}: {cause}")))
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
            Err(cause) => Err(model_error(format!("{file}: {cause}"))),
        }
    }
}
