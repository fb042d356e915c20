//! Takes a model's weights out of its ONNX file, by the names that Transformers gives them.

use rten_onnx::onnx::{DataType, GraphProto, ModelProto, NodeProto, TensorProto};
use std::{fs::File, path::Path};

pub struct Tensors(GraphProto);

impl Tensors {
    pub fn read(file: &Path) -> Result<Self, String> {
        let file = File::open(file).map_err(|cause| cause.to_string())?;
        let model = ModelProto::parse_file(file).map_err(|cause| cause.to_string())?;
        model.graph.map(Self).ok_or_else(|| "its file holds no graph".into())
    }

    /// An exporter may have put something before the name, such as `bert.`.
    fn find(&self, name: &str) -> Result<(&str, &TensorProto), String> {
        let mut named = self.0.initializer.iter().filter_map(|it| Some((it.name.as_deref()?, it)));
        named.find(|(whole, _)| whole.ends_with(name)).ok_or_else(|| format!("its file holds no {name}"))
    }

    /// A vector of `width` values, or a table of such rows.
    pub fn take(&self, name: &str, width: usize) -> Result<Vec<f32>, String> {
        let (_, tensor) = self.find(name)?;
        let is_sound = |values: &Vec<f32>| {
            let size = tensor.dims.iter().try_fold(1i64, |size, side| size.checked_mul(*side));
            tensor.dims.last() == Some(&(width as i64)) && size == Some(values.len() as i64)
        };
        floats(tensor).filter(is_sound).ok_or_else(|| format!("its {name} is not float32 of width {width}"))
    }

    /// A linear layer's weights and bias. The weights lose their name in the export, so the bias leads to them.
    pub fn linear(&self, layer: &str, inputs: usize, outputs: usize) -> Result<(Vec<f32>, Vec<f32>), String> {
        let bias = self.find(&format!("{layer}.bias"))?.0;
        let nodes =
            |kind| self.0.node.iter().filter(move |it: &&NodeProto| it.op_type.as_deref() == Some(kind));
        let sum = nodes("Add").find(|it| it.input.iter().any(|input| input == bias));
        let product =
            sum.and_then(|sum| nodes("MatMul").find(|it| it.output.iter().any(|it| sum.input.contains(it))));
        let weights = product.and_then(|it| it.input.get(1));
        let weights =
            self.take(weights.ok_or_else(|| format!("its {layer} is no plain MatMul"))?, outputs)?;
        let bias = self.take(bias, outputs)?;
        if weights.len() != inputs * outputs || bias.len() != outputs {
            return Err(format!("its {layer} has other sizes than config.json says"));
        }
        Ok((weights, bias))
    }
}

/// Frees the bytes, so that the model is not held twice.
fn floats(tensor: &TensorProto) -> Option<Vec<f32>> {
    (tensor.data_type == Some(DataType::FLOAT)).then(|| match &tensor.raw_data {
        Some(bytes) => bytes.take().as_chunks().0.iter().map(|four| f32::from_le_bytes(*four)).collect(),
        None => tensor.float_data.clone(),
    })
}
