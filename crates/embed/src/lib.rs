//! A sentence embedder that runs ONNX models on the CPU: any in float32, and BERT in 8 bits too.

mod files;
mod graph;
mod hub;
mod int8;
mod pooling;

pub use pooling::Pooling;

use files::{CONFIG, ModelFiles};
use graph::Graph;
use hub::Repository;
use int8::Bert;
use std::path::Path;
use tokenizers::{Encoding, Tokenizer, TruncationParams};

/// The 8-bit model must give these the vectors that the graph gives them. That finds a model which only looks
/// like BERT, or which does not bear 8 bits.
const PROBES: [&str; 3] = [
    "Why?",
    "How many days of leave do I get in Germany?",
    "ERR-4012: the cache (see §3.2) was full at 09:41, so `put` failed. Größere Anfragen warten. 请稍后再试。",
];
/// The least cosine at which 8 bits are chosen.
const CLOSE: f32 = 0.995;
/// The least at which they are run. It is lower, so that no replica refuses by a rounding what another chose.
const CLOSE_ENOUGH: f32 = 0.99;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    #[error("cannot download {0}")]
    Download(String),
    #[error("cannot run the model: {0}")]
    Model(String),
}

fn model_error(cause: impl ToString) -> Error {
    Error::Model(cause.to_string())
}

/// A model's files, on this machine.
pub struct Located {
    files: ModelFiles,
    /// Their commit on Hugging Face, if it is known.
    pub revision: Option<String>,
    /// Of the weights and the tokenizer.
    pub sha256: String,
}

impl Located {
    /// Finds a model: `name` is a folder, or a Hugging Face name that is downloaded once. This blocks to read it.
    pub async fn first(name: &str) -> Result<Self, Error> {
        let (files, revision) = if Path::new(name).is_dir() {
            (ModelFiles::in_folder(Path::new(name))?, None)
        } else {
            let repository = Repository::named(name)?;
            let files = match repository.cached() {
                Some(files) => files,
                None => repository.fetch(None).await?,
            };
            repository.complete_cached().await;
            (files, repository.cached_revision())
        };
        Ok(Self { sha256: files.digest()?, files, revision })
    }

    /// Finds the very files that [`Self::first`] found, perhaps on another machine. This blocks to read them.
    pub async fn again(name: &str, revision: Option<&str>, sha256: &str) -> Result<Self, Error> {
        let found = |files| Self { files, revision: revision.map(Into::into), sha256: sha256.into() };
        let files = if Path::new(name).is_dir() {
            ModelFiles::in_folder(Path::new(name))?
        } else {
            let repository = Repository::named(name)?;
            match repository.cached() {
                Some(files) if files.digest()? == sha256 => return Ok(found(files)),
                Some(files) if revision.is_none() => files,
                _ => repository.fetch(revision).await?,
            }
        };
        if files.digest()? == sha256 {
            return Ok(found(files));
        }
        Err(model_error(format!(
            "{} holds other weights or another tokenizer than {name} was added with (SHA-256 {sha256}). Put those \
             back, or add these under another name and move the collections to it",
            files.folder.display()
        )))
    }

    /// How the first release pooled this model's tokens, right or wrong.
    pub fn released_pooling(&self) -> Pooling {
        Pooling::released(&self.files)
    }
}

enum Engine {
    Float32(Box<Graph>),
    Int8(Box<Bert>),
}

pub struct Embedder {
    engine: Engine,
    counting: Tokenizer,
    truncating: Tokenizer,
    window: usize,
    pooling: Pooling,
}

impl Embedder {
    /// In float32, and pooled as the model declares. Refuses a model that it would not run correctly.
    pub fn checked(located: &Located) -> Result<Self, Error> {
        let graph = Graph::load(&located.files)?;
        graph.check(&located.files)?;
        let pooling = if graph.pools() { Pooling::Mean } else { Pooling::declared(&located.files)? };
        Self::new(graph, &located.files, pooling)
    }

    /// In float32.
    pub fn load(located: &Located, pooling: Pooling) -> Result<Self, Error> {
        Self::new(Graph::load(&located.files)?, &located.files, pooling)
    }

    fn new(graph: Graph, files: &ModelFiles, pooling: Pooling) -> Result<Self, Error> {
        // tokenizer.json often pads and truncates to less than the model can take.
        let mut counting = Tokenizer::from_file(&files.tokenizer).map_err(model_error)?;
        counting.with_padding(None).with_truncation(None).map_err(model_error)?;
        let window = files.window();
        let mut truncating = counting.clone();
        truncating
            .with_truncation(Some(TruncationParams { max_length: window, ..Default::default() }))
            .map_err(model_error)?;
        Ok(Self { engine: Engine::Float32(Box::new(graph)), counting, truncating, window, pooling })
    }

    /// Changes to 8 bits if they serve this model well. Otherwise it says why not, and stays as it is.
    pub fn prefer_int8(&mut self, located: &Located) -> Result<(), Error> {
        self.quantise(&located.files, CLOSE)
    }

    /// Changes to 8 bits, unless they would give wrong vectors.
    pub fn require_int8(&mut self, located: &Located) -> Result<(), Error> {
        self.quantise(&located.files, CLOSE_ENOUGH)
    }

    fn quantise(&mut self, files: &ModelFiles, least: f32) -> Result<(), Error> {
        let refused = |why| model_error(format!("it needs the precision float32, since {why}"));
        let bert = Engine::Int8(Box::new(Bert::load(&files.weights, &files.json(CONFIG)?).map_err(refused)?));
        for probe in PROBES {
            let tokens = self.tokens(probe)?;
            let (exact, rough) = (self.vector(&self.engine, &tokens)?, self.vector(&bert, &tokens)?);
            let cosine: f32 = exact.iter().zip(&rough).map(|(a, b)| a * b).sum();
            if exact.len() != rough.len() || cosine < least {
                return Err(refused(format!(
                    "a vector in 8 bits has a cosine of {cosine:.3} with the graph's"
                )));
            }
        }
        self.engine = bert;
        Ok(())
    }

    pub fn pooling(&self) -> Pooling {
        self.pooling
    }

    /// The most tokens that the model reads. The rest of a longer text is ignored.
    pub fn window(&self) -> usize {
        self.window
    }

    /// Tokens in `text`, without the model's special tokens.
    pub fn count_tokens(&self, text: &str) -> usize {
        self.counting.encode_fast(text, false).map_or(text.len(), |tokens| tokens.len())
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>, Error> {
        self.vector(&self.engine, &self.tokens(text)?)
    }

    fn tokens(&self, text: &str) -> Result<Encoding, Error> {
        self.truncating.encode_fast(text, true).map_err(model_error)
    }

    fn vector(&self, engine: &Engine, tokens: &Encoding) -> Result<Vec<f32>, Error> {
        if tokens.is_empty() {
            return Err(model_error("its tokenizer finds no token in a text"));
        }
        let (rows, width) = match engine {
            Engine::Float32(graph) => graph.run(tokens)?,
            Engine::Int8(bert) => {
                (bert.run(tokens.get_ids(), tokens.get_type_ids()).map_err(model_error)?, bert.width)
            }
        };
        let vector = self.pooling.apply(&rows, width);
        let is_finite = vector.iter().all(|value| value.is_finite());
        is_finite.then_some(vector).ok_or_else(|| model_error("it gave a vector that is not finite"))
    }
}
