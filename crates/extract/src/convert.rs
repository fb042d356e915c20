//! Outside programs that read what we cannot, used where they are installed.
//!
//! They are children of the process that reads, and so inherit its limits on memory and CPU time.

mod libreoffice;
mod tesseract;

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use serde::{Deserialize, Serialize};

pub(crate) use self::libreoffice::read as read_office;
pub(crate) use self::tesseract::{Recognised, check_picture, recognise};
use crate::{Format, MAX_UNPACKED_BYTES, Refusal};

/// All that the programs get of the environment, which may hold keys.
const PASSED_ON: [&str; 2] = ["PATH", "TESSDATA_PREFIX"];

/// The programs that one reading may use. By default, none.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Converters {
    tesseract: Option<PathBuf>,
    libreoffice: Option<PathBuf>,
    environment: Vec<(String, String)>,
    /// Is there only while a program runs.
    scratch: PathBuf,
    /// After this, no further page is recognised.
    deadline: Option<SystemTime>,
}

impl Converters {
    /// Those on the `PATH`, for a reading that starts now and may take `time_limit`.
    pub fn installed(time_limit: Duration) -> Self {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders =
            || env::split_paths(&path).filter(|folder| folder.is_absolute() && folder.to_str().is_some());
        let find = |name| folders().map(|folder| folder.join(name)).find(|program| program.is_file());
        Self {
            tesseract: find("tesseract"),
            libreoffice: find("soffice").or_else(|| find("libreoffice")),
            environment: PASSED_ON
                .iter()
                .filter_map(|name| Some(((*name).to_owned(), env::var(name).ok()?)))
                .collect(),
            scratch: env::temp_dir().join(format!("llmgw-{:016x}", RandomState::new().hash_one(0))),
            // The rest is for the page that is under way, and for the text.
            deadline: SystemTime::now().checked_add(time_limit / 4 * 3),
        }
    }

    /// Whether reading a file of this format may start a program.
    pub fn may_run_for(&self, format: Format) -> bool {
        match format {
            Format::Picture => self.tesseract.is_some(),
            Format::OtherOffice => self.libreoffice.is_some(),
            Format::Pdf | Format::Mail | Format::Mailbox => {
                self.tesseract.is_some() || format != Format::Pdf && self.libreoffice.is_some()
            }
            _ => false,
        }
    }

    /// Removes the files of a reading that was ended from outside.
    pub fn clean_up(&self) {
        if !self.scratch.as_os_str().is_empty() {
            fs::remove_dir_all(&self.scratch).ok();
        }
    }

    pub(crate) fn can_recognise(&self) -> bool {
        self.tesseract.is_some() && self.deadline.is_none_or(|deadline| SystemTime::now() < deadline)
    }

    /// Runs a program in a new folder that holds `inputs`, and returns the file `output` that it leaves there.
    /// What it prints is in the file `printed`.
    fn run(
        &self,
        name: &str,
        program: &Path,
        arguments: &[impl AsRef<OsStr>],
        inputs: &[(&str, &[u8])],
        output: &str,
    ) -> Result<Vec<u8>, Refusal> {
        let broken = |cause| {
            Refusal::Converter(format!("{name} cannot be run in {}: {cause}", env::temp_dir().display()))
        };
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.create(&self.scratch).map_err(broken)?;
        let run = || {
            for (input, bytes) in inputs {
                let file = self.scratch.join(input);
                fs::create_dir_all(file.parent().unwrap_or(&self.scratch))?;
                fs::write(file, bytes)?;
            }
            let status = Command::new(program)
                .args(arguments)
                .current_dir(&self.scratch)
                .env_clear()
                .envs(self.environment.iter().cloned())
                .envs([("HOME", &self.scratch), ("TMPDIR", &self.scratch)])
                // Other readings have the other cores.
                .env("OMP_THREAD_LIMIT", "1")
                .stdin(Stdio::null())
                .stdout(fs::File::create(self.scratch.join("printed"))?)
                .stderr(Stdio::null())
                .status()?;
            let result = self.scratch.join(output);
            Ok(match fs::metadata(&result) {
                Ok(file) if file.len() > MAX_UNPACKED_BYTES => Err(Refusal::UnpacksTooLarge),
                Ok(_) if status.success() => Ok(fs::read(result)?),
                _ => Err(Refusal::Converter(format!(
                    "{name} gave nothing; the file is damaged, needs a password, or needs more memory"
                ))),
            })
        };
        let result = run().map_err(broken);
        self.clean_up();
        result?
    }
}
