//! Finds a model's files, in a folder or on the Hugging Face hub.

use anyhow::{Context, Result, anyhow, ensure};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError};
use indicatif::ProgressBar;
use serde::de::DeserializeOwned;
use std::{fs, path::PathBuf};

/// Where a model comes from.
pub enum Source {
    Folder(PathBuf),
    Hub(String),
}

impl Source {
    /// The folder called `model` if there is one, and otherwise the hub's repository of that name.
    pub fn new(model: &str) -> Result<Self> {
        let folder = PathBuf::from(model);
        if folder.is_dir() {
            return Ok(Self::Folder(folder));
        }
        ensure!(
            !folder.exists() && is_repository_name(model),
            "{model:?} is not a folder: give --model the folder with the model's files, or its OWNER/NAME on the hub"
        );
        Ok(Self::Hub(model.to_owned()))
    }

    /// The path of one file. The hub's are downloaded once, into the cache that Python's client uses too.
    pub fn file(&self, file: &str) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) => {
                let path = folder.join(file);
                ensure!(path.is_file(), "{} has no {file}: copy it from the model's repository", folder.display());
                Ok(path)
            }
            Self::Hub(model) => download(model, file).map_err(|error| {
                let advice = advice(&error);
                anyhow!("cannot download {file} of {model}: {}\n{advice}", anyhow!(error).root_cause())
            }),
        }
    }

    /// The contents of `config.json`.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        let path = self.file("config.json")?;
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {} as this model's config", path.display()))
    }
}

fn is_repository_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|letter: char| letter.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

fn download(model: &str, file: &str) -> Result<PathBuf, HFError> {
    let (owner, name) = hf_hub::split_id(model);
    let repository = HFClientSync::new()?.model(owner, name);
    let request = || repository.download_file().filename(file);
    request().local_files_only(true).send().or_else(|_| {
        let bar = crate::cli::progress_bar(0, "MB").with_message(file.to_owned());
        request().progress(Megabytes(bar)).send()
    })
}

struct Megabytes(ProgressBar);

impl ProgressHandler for Megabytes {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let megabytes = |bytes: &u64| bytes.div_ceil(1_000_000);
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.0.set_length(megabytes(total_bytes)),
            DownloadEvent::AggregateProgress { bytes_completed, .. } => self.0.set_position(megabytes(bytes_completed)),
            DownloadEvent::Progress { files } => {
                files.iter().for_each(|file| self.0.set_position(megabytes(&file.bytes_completed)));
            }
            DownloadEvent::Complete => self.0.finish_and_clear(),
        }
    }
}

fn advice(error: &HFError) -> &'static str {
    match error {
        HFError::RepoNotFound { .. } | HFError::EntryNotFound { .. } => {
            "Check --model. No folder has that name either."
        }
        HFError::AuthRequired { .. } | HFError::Forbidden { .. } => "Check --model. A private model needs HF_TOKEN.",
        HFError::Io(_) => "Check that HF_HOME, or else ~/.cache/huggingface, is writable and has room.",
        _ => "Check the connection and try again, or give --model a folder with the model's files.",
    }
}
