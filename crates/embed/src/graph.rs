//! Runs a model's ONNX graph as it is, in float32.

use crate::{
    Error,
    files::{CONFIG, ModelFiles},
    model_error,
};
use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool};
use rten_tensor::{NdTensor, Tensor, prelude::*};
use std::sync::Arc;
use tokenizers::Encoding;

const POOLED: &str = "sentence_embedding";
const INPUTS: [&str; 4] = ["input_ids", "attention_mask", "token_type_ids", "position_ids"];
/// These count positions from after the padding token.
const OFFSET_POSITIONS: [&str; 4] = ["roberta", "xlm-roberta", "camembert", "mpnet"];

thread_local! {
    // Texts run side by side, one to a thread: no padding, and a text's vector never depends on its batch.
    static ONE_THREAD: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

pub struct Graph {
    model: Model,
    output: NodeId,
    inputs: [Option<NodeId>; 4],
}

impl Graph {
    pub fn load(files: &ModelFiles) -> Result<Self, Error> {
        let model = ModelOptions::with_all_ops()
            .prepack_weights(true)
            .load_file(&files.weights)
            .map_err(model_error)?;
        let output = [POOLED, "last_hidden_state"]
            .iter()
            .find_map(|name| model.find_node(name))
            .or(model.output_ids().first().copied())
            .ok_or_else(|| model_error("it has no output"))?;
        let inputs = INPUTS.map(|name| model.find_node(name).filter(|id| model.input_ids().contains(id)));
        Ok(Self { model, output, inputs })
    }

    fn name(&self, node: NodeId) -> &str {
        self.model.node_info(node).and_then(|node| node.name()).unwrap_or_default()
    }

    /// Whether its output is the text's vector, with whatever steps the model has after its tokens' vectors.
    pub fn pools(&self) -> bool {
        self.name(self.output) == POOLED
    }

    /// Refuses a graph that is no embedder, or that needs more than a text's tokens.
    pub fn check(&self, files: &ModelFiles) -> Result<(), Error> {
        if let Some(&input) = self.model.input_ids().iter().find(|id| !self.inputs.contains(&Some(**id))) {
            let (input, known) = (self.name(input), INPUTS.join(", "));
            return Err(model_error(format!(
                "it needs the input {input}, and only these are given: {known}"
            )));
        }
        let kind = &files.json(CONFIG)?["model_type"];
        if matches!(self.inputs, [.., Some(_)]) && OFFSET_POSITIONS.iter().any(|name| kind == name) {
            return Err(model_error(format!("it needs the input position_ids as {kind} counts them")));
        }
        match self.name(self.output) {
            name if name.ends_with("logits") => {
                Err(model_error(format!("its output is {name}, so it is not an embedding model")))
            }
            _ => Ok(()),
        }
    }

    /// The output's rows, and their width.
    pub fn run(&self, tokens: &Encoding) -> Result<(Vec<f32>, usize), Error> {
        let row = |values: &[u32]| {
            NdTensor::from_data([1, values.len()], values.iter().map(|&v| v as i32).collect::<Vec<_>>())
        };
        let positions: Vec<_> = (0..tokens.len() as u32).collect();
        let values = [tokens.get_ids(), tokens.get_attention_mask(), tokens.get_type_ids(), &positions];
        let inputs =
            self.inputs.iter().zip(values).filter_map(|(node, values)| Some(((*node)?, row(values).into())));
        let options = RunOptions::default().with_thread_pool(Some(ONE_THREAD.with(Arc::clone)));
        let [output] =
            self.model.run_n(inputs.collect(), [self.output], Some(options)).map_err(model_error)?;
        let output: Tensor<f32> = output.try_into().map_err(model_error)?;
        let width = output.shape().last().copied().filter(|&size| size > 0);
        let width = width.ok_or_else(|| model_error("its output is empty"))?;
        Ok((output.into_data(), width))
    }
}
