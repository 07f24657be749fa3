//! Downloads a model's files from the Hugging Face hub, into the cache that Python's client uses too.

use anyhow::{Context, Result, anyhow, bail, ensure};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use indicatif::ProgressBar;
use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

/// As in Python's client.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The folder in which the cache keeps an empty file for each that a commit lacks.
const MISSING: &str = ".no_exist";

/// One commit of a model's repository.
pub struct Repository {
    model: String,
    /// The repository's folder in the cache.
    cache: PathBuf,
    /// Started by the first download, so that a cached model does not pay its time and memory.
    client: Option<HFRepositorySync<RepoTypeModel>>,
    /// The first download decides it, unless the cache has every file.
    commit: Option<String>,
    /// Whether the cache had every file that must be there.
    is_complete: bool,
    /// By the user's wish, or because the hub did not answer.
    is_offline: bool,
}

impl Repository {
    /// `is_complete` says whether a folder has every file that must be there. If the cache does, the network is not
    /// needed.
    pub fn new(model: &str, is_complete: impl Fn(&Path) -> bool) -> Self {
        let cache = hf_hub::resolve_cache_dir().join(format!("models--{}", model.replace('/', "--")));
        let latest = fs::read_to_string(cache.join("refs/main")).ok().map(|commit| commit.trim().to_owned());
        let is_complete = latest.as_ref().is_some_and(|commit| is_complete(&cache.join("snapshots").join(commit)));
        let commit = latest.filter(|_| is_complete || is_offline());
        Self { model: model.to_owned(), cache, client: None, commit, is_complete, is_offline: is_offline() }
    }

    /// The path of a file that passes `check`.
    pub fn file(&mut self, file: &str, check: impl Fn(&Path) -> Result<()>) -> Result<PathBuf> {
        let stored = match self.in_cache("snapshots", file).filter(|path| path.exists()) {
            Some(path) => Stored { path, announced_bytes: 0 },
            // Unless forced, the client takes a file that has not changed to mean that the commit has not.
            None => self.download(file, self.commit.is_none()).context(self.failure(file))?,
        };
        self.verify(file, stored, check)
    }

    /// As [`file`](Self::file), for one that the repository may lack.
    pub fn optional_file(&mut self, file: &str, check: impl Fn(&Path) -> Result<()>) -> Result<Option<PathBuf>> {
        let exists = |folder| self.in_cache(folder, file).is_some_and(|path| path.exists());
        if exists("snapshots") {
            return self.file(file, check).map(Some);
        }
        if self.is_offline || exists(MISSING) {
            return Ok(None);
        }
        match self.download(file, self.commit.is_none()) {
            Ok(stored) => return self.verify(file, stored, check).map(Some),
            // The client records that too, but only if the answer names a commit, which a mirror's may not.
            Err(error) if error.is::<NotFound>() => {
                if let Some(marker) = self.in_cache(MISSING, file) {
                    _ = fs::create_dir_all(marker.with_file_name("")).and_then(|()| fs::write(marker, ""));
                }
            }
            // `hf download` fills the cache and does not record which files the repository lacks.
            Err(_) if self.is_complete => {
                eprintln!("note: cannot ask the hub whether {} has {file}, so only the cache is used", self.model);
                self.is_offline = true;
            }
            Err(error) => return Err(error.context(self.failure(file))),
        }
        Ok(None)
    }

    /// The client stores whatever answers its request, an error page too. So a file that fails is fetched again, and
    /// if that fails as well it is removed, where neither a later run nor Python will find it.
    fn verify(&mut self, file: &str, stored: Stored, check: impl Fn(&Path) -> Result<()>) -> Result<PathBuf> {
        let Err(fault) = stored.check(&check) else { return Ok(stored.path) };
        ensure!(!is_offline(), "{fault:#}\nUnset HF_HUB_OFFLINE, so that it can be downloaded again.");
        let fetched = self.download(file, true).and_then(|stored| match stored.check(&check) {
            Ok(()) => Ok(stored.path),
            Err(fault) => bail!("{fault:#}\nTry again later, or give --model a folder with the model's files."),
        });
        if fetched.is_err() {
            // The path is a link to the contents, where the system has links.
            fs::canonicalize(&stored.path).into_iter().chain([stored.path]).for_each(|path| _ = fs::remove_file(path));
        }
        fetched.context(self.failure(file))
    }

    /// The cache keeps a file as `snapshots/COMMIT/FILE`.
    fn in_cache(&self, folder: &str, file: &str) -> Option<PathBuf> {
        Some(self.cache.join(folder).join(self.commit.as_ref()?).join(file))
    }

    fn failure(&self, file: &str) -> String {
        format!("cannot download {file} of {}", self.model)
    }

    fn client(&mut self) -> Result<HFRepositorySync<RepoTypeModel>> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let (owner, name) = hf_hub::split_id(&self.model);
        let client = HFClientSync::new().context("cannot start the hub's client; check HF_ENDPOINT")?;
        Ok(self.client.insert(client.model(owner, name)).clone())
    }

    fn download(&mut self, file: &str, force: bool) -> Result<Stored> {
        ensure!(
            !is_offline(),
            "it is not in the cache, and HF_HUB_OFFLINE is set\nUnset that, or give --model a folder with the model's files."
        );
        let (sender, reports) = mpsc::channel();
        let bar = crate::cli::progress_bar(0, "MB").with_message(file.to_owned());
        let (client, name, commit) = (self.client()?, file.to_owned(), self.commit.clone());
        // The client has no time-out, so it runs on a thread that can be left behind.
        thread::spawn(move || {
            let request = client.download_file().filename(name).maybe_revision(commit).force_download(force);
            _ = sender.send(Report::Done(request.progress(Reporter(sender.clone())).send()));
        });
        let (mut setting, mut announced_bytes) = ("HF_HUB_ETAG_TIMEOUT", 0);
        let path = loop {
            match reports.recv_timeout(timeout(setting)) {
                Ok(Report::Progress(event)) => {
                    if let DownloadEvent::Start { total_bytes, .. } = event {
                        announced_bytes = total_bytes;
                    }
                    show(&bar, &event);
                }
                Ok(Report::Done(outcome)) => break outcome.map_err(with_advice)?,
                Err(RecvTimeoutError::Timeout) => bail!(
                    "timed out after {:?} with no answer from the hub\nCheck the connection, or raise {setting}.",
                    timeout(setting)
                ),
                Err(RecvTimeoutError::Disconnected) => bail!("the hub's client stopped"),
            }
            setting = "HF_HUB_DOWNLOAD_TIMEOUT";
        };
        let found = commit_of(&path, file).context("the hub named no commit")?;
        let wanted = self.commit.get_or_insert_with(|| found.clone());
        ensure!(*wanted == found, "the hub sent it from commit {found}, and the other files from {wanted}\nTry again.");
        Ok(Stored { path, announced_bytes })
    }
}

/// A file in the cache.
struct Stored {
    path: PathBuf,
    /// The length that the hub gave before it sent the file, or 0.
    announced_bytes: u64,
}

impl Stored {
    fn check(&self, check: impl Fn(&Path) -> Result<()>) -> Result<()> {
        check(&self.path)?;
        // A broken connection looks like the end of an answer that states no length.
        let (length, announced) = (fs::metadata(&self.path)?.len(), self.announced_bytes);
        ensure!(length >= announced, "it is cut short: {length} of its {announced} bytes arrived");
        Ok(())
    }
}

fn commit_of(path: &Path, file: &str) -> Option<String> {
    let snapshot = path.ancestors().nth(Path::new(file).components().count())?;
    Some(snapshot.file_name()?.to_str()?.to_owned())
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

/// The hub has no such file.
#[derive(Debug)]
struct NotFound(String);

impl fmt::Display for NotFound {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\nCheck --model. No folder has that name either.", self.0)
    }
}

fn with_advice(error: HFError) -> anyhow::Error {
    let advice = match error {
        HFError::RepoNotFound { .. } | HFError::EntryNotFound { .. } => return anyhow!(NotFound(error.to_string())),
        HFError::AuthRequired { .. } | HFError::Forbidden { .. } => {
            "Check --model. A private or gated model needs HF_TOKEN, of an account that has been given access."
        }
        HFError::Io(_) => "Check that HF_HOME, or else ~/.cache/huggingface, is writable and has room.",
        _ => "Check the connection and try again, or give --model a folder with the model's files.",
    };
    anyhow!("{}\n{advice}", anyhow!(error).root_cause())
}
