//! Downloads a model's files from the Hugging Face hub, into the cache that Python's client uses too.

use anyhow::{Context, Result, anyhow, bail, ensure};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use indicatif::ProgressBar;
use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

/// As in Python's client.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// One commit of a model's repository.
pub struct Repository {
    model: String,
    client: HFRepositorySync<RepoTypeModel>,
    /// The first download decides it, unless the cache has every file.
    commit: Option<String>,
}

impl Repository {
    /// `files` are all that will be asked for. If the cache has them, the network is not needed.
    pub fn new(model: &str, files: &[&str]) -> Result<Self> {
        let (owner, name) = hf_hub::split_id(model);
        let client =
            HFClientSync::new().context("cannot start the hub's client; check HF_ENDPOINT")?.model(owner, name);
        let mut repository = Self { model: model.to_owned(), client, commit: None };
        let cached = Vec::from_iter(files.iter().filter_map(|file| repository.cached(file)));
        if cached.len() == files.len() || is_offline() {
            repository.commit = cached.first().and_then(|path| commit_of(path));
        }
        Ok(repository)
    }

    /// The path of a file that passes `check`.
    ///
    /// The client stores whatever answers its request, an error page too. So a file that fails is fetched again, and
    /// if that fails as well it is removed, where neither a later run nor Python will find it.
    pub fn file(&mut self, file: &str, check: impl Fn(&Path) -> Result<()>) -> Result<PathBuf> {
        let failure = format!("cannot download {file} of {}", self.model);
        let path = match self.commit.as_ref().and_then(|_| self.cached(file)) {
            Some(path) => path,
            // Unless forced, the client takes a file that has not changed to mean that the commit has not.
            None => self.download(file, self.commit.is_none()).context(failure.clone())?,
        };
        let Err(fault) = check(&path) else { return Ok(path) };
        ensure!(!is_offline(), "{fault:#}\nUnset HF_HUB_OFFLINE, so that it can be downloaded again.");
        let fetched = self.download(file, true).and_then(|path| match check(&path) {
            Ok(()) => Ok(path),
            Err(fault) => bail!("{fault:#}\nTry again later, or give --model a folder with the model's files."),
        });
        if fetched.is_err() {
            // The path is a link to the contents, where the system has links.
            fs::canonicalize(&path).into_iter().chain([path]).for_each(|path| _ = fs::remove_file(path));
        }
        fetched.context(failure)
    }

    fn cached(&self, file: &str) -> Option<PathBuf> {
        let request = self.client.download_file().filename(file).maybe_revision(self.commit.clone());
        request.local_files_only(true).send().ok()
    }

    fn download(&mut self, file: &str, force: bool) -> Result<PathBuf> {
        ensure!(
            !is_offline(),
            "it is not in the cache, and HF_HUB_OFFLINE is set\nUnset that, or give --model a folder with the model's files."
        );
        let (sender, reports) = mpsc::channel();
        let bar = crate::cli::progress_bar(0, "MB").with_message(file.to_owned());
        let (client, name, commit) = (self.client.clone(), file.to_owned(), self.commit.clone());
        // The client has no time-out, so it runs on a thread that can be left behind.
        thread::spawn(move || {
            let request = client.download_file().filename(name).maybe_revision(commit).force_download(force);
            _ = sender.send(Report::Done(request.progress(Reporter(sender.clone())).send()));
        });
        let mut setting = "HF_HUB_ETAG_TIMEOUT";
        let path = loop {
            match reports.recv_timeout(timeout(setting)) {
                Ok(Report::Progress(event)) => show(&bar, &event),
                Ok(Report::Done(outcome)) => break outcome.map_err(with_advice)?,
                Err(RecvTimeoutError::Timeout) => bail!(
                    "timed out after {:?} with no answer from the hub\nCheck the connection, or raise {setting}.",
                    timeout(setting)
                ),
                Err(RecvTimeoutError::Disconnected) => bail!("the hub's client stopped"),
            }
            setting = "HF_HUB_DOWNLOAD_TIMEOUT";
        };
        let found = commit_of(&path).context("the hub named no commit")?;
        let wanted = self.commit.get_or_insert_with(|| found.clone());
        ensure!(*wanted == found, "the hub sent it from commit {found}, and the other files from {wanted}\nTry again.");
        Ok(path)
    }
}

/// The cache keeps a file as `snapshots/COMMIT/FILE`.
fn commit_of(path: &Path) -> Option<String> {
    Some(path.parent()?.file_name()?.to_str()?.to_owned())
}

/// The variables and their values are those of Python's client.
fn is_offline() -> bool {
    let mut values = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter().filter_map(|name| env::var(name).ok());
    values
        .find(|value| !value.is_empty())
        .is_some_and(|value| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase()))
}

/// How long the hub may be silent, from a variable that gives seconds.
fn timeout(variable: &str) -> Duration {
    let given = env::var(variable).ok().and_then(|text| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok());
    given.filter(|time| !time.is_zero()).unwrap_or(DEFAULT_TIMEOUT)
}

enum Report {
    Progress(DownloadEvent),
    Done(Result<PathBuf, HFError>),
}

struct Reporter(Sender<Report>);

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        if let ProgressEvent::Download(event) = event {
            _ = self.0.send(Report::Progress(event.clone()));
        }
    }
}

fn show(bar: &ProgressBar, event: &DownloadEvent) {
    let megabytes = |bytes: &u64| bytes.div_ceil(1_000_000);
    match event {
        DownloadEvent::Start { total_bytes, .. } => bar.set_length(megabytes(total_bytes)),
        DownloadEvent::AggregateProgress { bytes_completed, .. } => bar.set_position(megabytes(bytes_completed)),
        DownloadEvent::Progress { files } => {
            files.iter().for_each(|file| bar.set_position(megabytes(&file.bytes_completed)));
        }
        DownloadEvent::Complete => bar.finish_and_clear(),
    }
}

fn with_advice(error: HFError) -> anyhow::Error {
    let advice = match error {
        HFError::RepoNotFound { .. } | HFError::EntryNotFound { .. } => {
            "Check --model. No folder has that name either."
        }
        HFError::AuthRequired { .. } | HFError::Forbidden { .. } => "Check --model. A private model needs HF_TOKEN.",
        HFError::Io(_) => "Check that HF_HOME, or else ~/.cache/huggingface, is writable and has room.",
        _ => "Check the connection and try again, or give --model a folder with the model's files.",
    };
    anyhow!("{}\n{advice}", anyhow!(error).root_cause())
}
