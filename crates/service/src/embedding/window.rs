//! How much text an embedding model takes.

use crate::error::{Kind, Result};
use llmgw_protocol::window::{self, MIN_TOKENS, SPECIAL_TOKENS, estimate};
use std::sync::Arc;

const NARROWINGS: usize = 5;
const LONG_TOKEN_BYTES: usize = 8;

#[derive(Clone)]
pub struct Window {
    pub tokens: usize,
    count: Arc<dyn Fn(&str) -> usize + Send + Sync>,
}

impl Window {
    pub fn counted(max_tokens: usize, count: impl Fn(&str) -> usize + Send + Sync + 'static) -> Self {
        Self { tokens: max_tokens, count: Arc::new(count) }.less(SPECIAL_TOKENS)
    }

    /// For a model whose tokenizer is out of reach. If the server disagrees, see [`Self::narrowing`].
    pub fn estimated(max_tokens: usize) -> Self {
        Self::counted(max_tokens, estimate)
    }

    pub fn size(&self, text: &str) -> usize {
        window::size(text, (self.count)(text))
    }

    fn less(&self, tokens: usize) -> Self {
        Self { tokens: self.tokens.saturating_sub(tokens).max(MIN_TOKENS), ..self.clone() }
    }

    /// The room that is left after `prefix`.
    pub fn after(&self, prefix: &str) -> Self {
        self.less(self.size(prefix))
    }

    pub fn at_most(&self, tokens: usize) -> Self {
        self.less(self.tokens.saturating_sub(tokens))
    }

    /// Tries this window and ever smaller ones, while the server finds a text too long.
    pub async fn narrowing<T, F: Future<Output = Result<T>>>(
        mut self,
        attempt: impl Fn(Self) -> F,
    ) -> Result<T> {
        for _ in 0..NARROWINGS {
            match attempt(self.clone()).await {
                Err(cause) if cause.kind == Kind::OverWindow => self = self.at_most(self.tokens * 2 / 3),
                outcome => return outcome,
            }
        }
        attempt(self).await
    }

    /// About as much of a text as an embeddings server reads when it cuts one.
    pub fn start_of<'a>(&self, text: &'a str) -> &'a str {
        let mut start = &text[..text.floor_char_boundary(self.tokens * LONG_TOKEN_BYTES)];
        while self.size(start) > self.tokens {
            start = &start[..start.floor_char_boundary(start.len() * 7 / 8)];
        }
        start
    }

    /// A text that is too long keeps its start and its end, where questions usually are.
    pub fn fit(&self, text: &str) -> String {
        window::fit(text, self.tokens, &|text| self.size(text))
    }
}

#[cfg(test)]
mod tests {
    use super::Window;

    #[test]
    fn a_long_question_keeps_its_start_and_end() {
        let window = Window::estimated(32);
        assert_eq!(window.fit("How many days?"), "How many days?");
        for filler in ["word ", "年假", "x", "🙂 "] {
            let fitted = window.fit(&format!("Start {} end?", filler.repeat(900)));
            assert!(window.size(&fitted) <= 30 && window.size(&fitted) >= 20, "{fitted}");
            assert!(fitted.starts_with("Start") && fitted.ends_with("end?"), "{fitted}");
        }
    }
}
