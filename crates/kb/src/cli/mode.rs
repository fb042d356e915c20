//! The values of `--mode`. The index's own type knows nothing of clap.

use llmgw_index::fusion;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Mode {
    Text,
    Vector,
    #[default]
    Hybrid,
}

impl From<Mode> for fusion::Mode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Text => Self::Text,
            Mode::Vector => Self::Vector,
            Mode::Hybrid => Self::Hybrid,
        }
    }
}
