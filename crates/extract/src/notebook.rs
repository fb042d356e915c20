//! Jupyter notebooks: their prose, their code, and the text that the code printed.

use serde::Deserialize;
use serde_json::Value;

use crate::{Builder, Refusal, clean, html, markdown};

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<Cell>,
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    #[serde(default)]
    source: Value,
    #[serde(default)]
    outputs: Vec<Value>,
}

pub(crate) fn read(json: &str, out: &mut Builder) -> Result<(), Refusal> {
    let Notebook { cells, metadata } = serde_json::from_str(json)
        .map_err(|error| Refusal::corrupt(format!("not a notebook of format 4: {error}")))?;
    let language = metadata["language_info"]["name"].as_str().or(metadata["kernelspec"]["language"].as_str());
    let language =
        language.filter(|name| name.len() < 32 && !name.contains(char::is_whitespace)).unwrap_or_default();
    for Cell { cell_type, source, outputs } in cells {
        match cell_type.as_str() {
            "markdown" => markdown::read_body(&joined(&source), out)?,
            "code" => out.paragraph(&markdown::fenced(language, &joined(&source)))?,
            _ => out.paragraph(&joined(&source))?,
        }
        outputs.iter().try_for_each(|output| write_output(output, out))?;
    }
    Ok(())
}

fn write_output(output: &Value, out: &mut Builder) -> Result<(), Refusal> {
    let form = |name: &str| joined(&output["data"][name]);
    let is_picture =
        output["data"].as_object().is_some_and(|forms| forms.keys().any(|it| it.starts_with("image/")));
    match output["output_type"].as_str() {
        Some("stream") => out.paragraph(&joined(&output["text"])),
        Some("error") => {
            out.paragraph(&format!("{}: {}", joined(&output["ename"]), joined(&output["evalue"])))
        }
        _ if form("text/html").contains("<table") => html::read_fragment(&form("text/html"), out),
        _ if !form("text/markdown").is_empty() => markdown::read_body(&form("text/markdown"), out),
        // Its text only says that it is a figure.
        _ if is_picture => Ok(()),
        _ => out.paragraph(&form("text/plain")),
    }
}

/// Text is stored whole or as a list of lines.
fn joined(text: &Value) -> String {
    let lines = text.as_array().map_or(std::slice::from_ref(text), Vec::as_slice);
    clean(&lines.iter().filter_map(Value::as_str).collect::<String>())
}
