//! BERT's layers.

use super::{
    attention::Attention,
    cpu::Cpu,
    linear::{DEPTH, Linear, ROWS},
    math::{AddAndNorm, Gelu, Norm},
    tensors::Tensors,
};
use serde_json::Value;
use std::path::Path;

/// The feed-forward layers take at most this many tokens at a time, whose activations then stay in the cache.
const TOKENS_AT_ONCE: usize = 40 * ROWS;

pub struct Bert {
    cpu: Cpu,
    pub width: usize,
    inner_width: usize,
    head_width: usize,
    words: Vec<f32>,
    positions: Vec<f32>,
    types: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: Norm,
    up: Linear,
    down: Linear,
    norm: Norm,
}

impl Bert {
    /// The error says why this model cannot be run so.
    pub fn load(file: &Path, config: &Value) -> Result<Self, String> {
        for (key, needed) in [("model_type", "bert"), ("hidden_act", "gelu")] {
            if config[key] != needed {
                return Err(format!("its {key} in config.json is {}, not \"{needed}\"", config[key]));
            }
        }
        let size = |key: &str| {
            let size = config[key].as_u64().filter(|size| (1..1 << 16).contains(size));
            size.map(|size| size as usize).ok_or_else(|| format!("its config.json has no {key}"))
        };
        let (width, inner_width, heads) =
            (size("hidden_size")?, size("intermediate_size")?, size("num_attention_heads")?);
        if width % DEPTH != 0 || inner_width % DEPTH != 0 || width % (heads * ROWS) != 0 {
            return Err(format!("its layers' sizes are not multiples of {DEPTH}, or its heads' of {ROWS}"));
        }
        let (cpu, tensors) = (Cpu::fastest(), Tensors::read(file)?);
        let norm = |name: &str| {
            Ok::<_, String>(Norm {
                weight: tensors.take(&format!("{name}.LayerNorm.weight"), width)?,
                bias: tensors.take(&format!("{name}.LayerNorm.bias"), width)?,
                epsilon: config["layer_norm_eps"].as_f64().unwrap_or(1e-12) as f32,
            })
        };
        let layer = |number| {
            let linear = |name, inputs, outputs| {
                let found = tensors.linear(&format!("layer.{number}.{name}"), inputs, outputs);
                found.map(|(weights, bias)| Linear::new(cpu, &weights, bias))
            };
            Ok(Layer {
                query: linear("attention.self.query", width, width)?,
                key: linear("attention.self.key", width, width)?,
                value: linear("attention.self.value", width, width)?,
                attended: linear("attention.output.dense", width, width)?,
                attended_norm: norm(&format!("layer.{number}.attention.output"))?,
                up: linear("intermediate.dense", width, inner_width)?,
                down: linear("output.dense", inner_width, width)?,
                norm: norm(&format!("layer.{number}.output"))?,
            })
        };
        Ok(Self {
            cpu,
            width,
            inner_width,
            head_width: width / heads,
            words: tensors.take("word_embeddings.weight", width)?,
            positions: tensors.take("position_embeddings.weight", width)?,
            types: tensors.take("token_type_embeddings.weight", width)?,
            norm: norm("embeddings")?,
            layers: (0..size("num_hidden_layers")?).map(layer).collect::<Result<_, String>>()?,
        })
    }

    /// A vector for each token.
    pub fn run(&self, ids: &[u32], types: &[u32]) -> Result<Vec<f32>, String> {
        let Self { cpu, width, inner_width, head_width, .. } = *self;
        let (tokens, rows) = (ids.len(), ids.len().next_multiple_of(ROWS));
        let [mut state, mut change, mut queries, mut keys, mut values] =
            [(); 5].map(|()| vec![0.0; rows * width]);
        // In equal parts, since each has to read all the weights.
        let at_once = rows.div_ceil(rows.div_ceil(TOKENS_AT_ONCE)).next_multiple_of(ROWS);
        let mut inner = vec![0.0; at_once * inner_width];
        for (at, ((id, kind), sum)) in ids.iter().zip(types).zip(change.chunks_exact_mut(width)).enumerate() {
            for (table, row) in
                [(&self.words, *id as usize), (&self.types, *kind as usize), (&self.positions, at)]
            {
                let row = table.get(row * width..(row + 1) * width);
                let row =
                    row.ok_or("its tokenizer gives a token or a position that it has no weights for")?;
                sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
            }
        }
        cpu.run(AddAndNorm { norm: &self.norm, state: &mut state, change: &change });
        for layer in &self.layers {
            layer.query.apply(&state, &mut queries);
            layer.key.apply(&state, &mut keys);
            layer.value.apply(&state, &mut values);
            let output = &mut change;
            cpu.run(Attention {
                queries: &queries,
                keys: &keys,
                values: &values,
                output,
                tokens,
                width,
                head_width,
            });
            let some = at_once * width;
            for (state, attended) in state.chunks_mut(some).zip(change.chunks(some)) {
                let (change, inner) =
                    (&mut queries[..state.len()], &mut inner[..state.len() / width * inner_width]);
                layer.attended.apply(attended, change);
                cpu.run(AddAndNorm { norm: &layer.attended_norm, state, change });
                layer.up.apply(state, inner);
                cpu.run(Gelu(inner));
                layer.down.apply(inner, change);
                cpu.run(AddAndNorm { norm: &layer.norm, state, change });
            }
        }
        state.truncate(tokens * width);
        Ok(state)
    }
}
