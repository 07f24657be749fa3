//! Downloads, from a mock of the hub on this machine.

mod common;

use common::{GPT2, expect, tiny_gpt2_files};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{fs, mem, process::Command, thread, time::Duration};
use tempfile::{TempDir, tempdir};

const OLD: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const NEW: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const ERROR_PAGES: [(&str, &str); 4] = [
    ("<html>Forbidden</html>", "an HTML page"),
    (r#"{"error": "Forbidden"}"#, "a server's error message"),
    ("Forbidden", "plain text"),
    ("", "empty"),
];

#[derive(Clone, Debug)]
struct Request {
    is_get: bool,
    revision: String,
    file: String,
}

enum Answer {
    /// The file, at the commit that was asked for. `main` is at this one.
    File(&'static str),
    /// The file at this commit, whichever was asked for.
    FileAt(&'static str),
    Error(u16, &'static str),
    Silence,
    /// The file in twelve pieces with this pause after each.
    Slowly(Duration),
}

/// A server, and an empty cache.
struct Hub {
    endpoint: String,
    cache: TempDir,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Hub {
    /// `answer` gets each request, and how many before it had the same method and file.
    fn new(answer: impl Fn(&Request, usize) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let hub = Self { endpoint, cache: tempdir().unwrap(), requests: Arc::default() };
        let log = hub.requests.clone();
        thread::spawn(move || {
            let mut earlier: Vec<Request> = Vec::new();
            for stream in listener.incoming().flatten() {
                let request = read_request(&stream);
                let repeats =
                    earlier.iter().filter(|other| (other.is_get, &other.file) == (request.is_get, &request.file));
                let answer = answer(&request, repeats.count());
                earlier.push(request.clone());
                log.lock().unwrap().push(request.clone());
                thread::spawn(move || respond(stream, &request, answer));
            }
        });
        hub
    }

    #[track_caller]
    fn run(&self, settings: &[(&str, &str)], status: i32, expected: &[&str]) -> Vec<Request> {
        let mut gpt2 = Command::new(GPT2);
        gpt2.env_clear().env("HF_ENDPOINT", &self.endpoint).env("HF_HOME", self.cache.path());
        expect(gpt2.envs(settings.iter().copied()).args(["abc", "-n", "2", "--model", "tiny/gpt2"]), status, expected);
        mem::take(&mut self.requests.lock().unwrap())
    }

    fn cached(&self, path: &str) -> std::path::PathBuf {
        self.cache.path().join("hub/models--tiny--gpt2").join(path)
    }
}

fn read_request(stream: &TcpStream) -> Request {
    let lines =
        Vec::from_iter(BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let [method, "", "tiny", "gpt2", "resolve", revision, file, ..] = Vec::from_iter(lines[0].split([' ', '/']))[..]
    else {
        panic!("an unknown request: {}", lines[0]);
    };
    Request { is_get: method == "GET", revision: revision.into(), file: file.into() }
}

fn respond(mut stream: TcpStream, request: &Request, answer: Answer) -> std::io::Result<()> {
    let (_, contents) = tiny_gpt2_files().into_iter().find(|(name, _)| *name == request.file).unwrap();
    let (status, commit, body, pause) = match answer {
        Answer::File(_) if request.revision != "main" => (200, &*request.revision, contents, Duration::ZERO),
        Answer::File(commit) | Answer::FileAt(commit) => (200, commit, contents, Duration::ZERO),
        Answer::Error(status, page) => (status, OLD, page.into(), Duration::ZERO),
        Answer::Slowly(pause) => (200, OLD, contents, pause),
        // Until the client goes.
        Answer::Silence => return std::io::copy(&mut stream, &mut std::io::sink()).map(drop),
    };
    let headers = format!("ETag: \"{}\"\r\nX-Repo-Commit: {commit}\r\nContent-Length: {}", request.file, body.len());
    write!(stream, "HTTP/1.1 {status} Status\r\n{headers}\r\nConnection: close\r\n\r\n")?;
    for piece in body.chunks(body.len() / 12 + 1).filter(|_| request.is_get) {
        stream.write_all(piece)?;
        thread::sleep(pause);
    }
    Ok(())
}

#[test]
fn a_failed_download_names_the_file_and_what_to_do() {
    Hub::new(|_, _| Answer::Error(404, "")).run(&[], 1, &["cannot download config.json of tiny/gpt2", "Check --model"]);
}

#[test]
fn every_file_comes_from_one_commit_and_only_once() {
    // `main` moves on as soon as the config has been sent.
    let hub = Hub::new(|request, _| Answer::File(if request.file == "config.json" { OLD } else { NEW }));
    let requests = hub.run(&[], 0, &["abc"]);
    assert!(requests.iter().all(|request| request.file == "config.json" || request.revision == OLD), "{requests:?}");
    assert!(FILES.iter().all(|file| hub.cached(&format!("snapshots/{OLD}/{file}")).is_file()));
    assert_eq!(hub.run(&[], 0, &["abc"]).len(), 0);

    let mirror = Hub::new(|request, _| Answer::FileAt(if request.file == "config.json" { OLD } else { NEW }));
    mirror.run(&[], 1, &["cannot download tokenizer.json", OLD, NEW]);
}

#[test]
fn a_cache_that_lacks_a_file_moves_to_the_latest_commit() {
    let hub = Hub::new(|request, repeats| match (&*request.file, &*request.revision) {
        ("model.safetensors", OLD) => Answer::Error(404, ""),
        _ => Answer::File(if repeats == 0 { OLD } else { NEW }),
    });
    hub.run(&[], 1, &["cannot download model.safetensors"]);
    hub.run(&[], 0, &["abc"]);
    assert!(FILES.iter().all(|file| hub.cached(&format!("snapshots/{NEW}/{file}")).is_file()));
}

#[test]
fn an_error_page_is_fetched_again_and_never_kept() {
    for (file, (page, kind)) in FILES.into_iter().cycle().zip(ERROR_PAGES) {
        let hub = Hub::new(move |request, repeats| match request.is_get && request.file == file && repeats < 3 {
            true => Answer::Error(403, page),
            false => Answer::File(OLD),
        });
        hub.run(&[], 1, &[&format!("cannot download {file}"), &format!("it is {kind}")]);
        assert!(!hub.cached(&format!("blobs/{file}")).exists());
        hub.run(&[], 0, &["abc"]);
    }
}

#[test]
fn an_error_page_that_is_already_in_the_cache_is_replaced() {
    let hub = Hub::new(|_, _| Answer::File(OLD));
    hub.run(&[], 0, &["abc"]);
    for (file, (page, kind)) in FILES.into_iter().rev().cycle().zip(ERROR_PAGES.into_iter().rev()) {
        fs::write(hub.cached(&format!("snapshots/{OLD}/{file}")), page).unwrap();
        assert_eq!(hub.run(&[("HF_HUB_OFFLINE", "1")], 1, &[file, kind, "HF_HUB_OFFLINE"]).len(), 0);
        assert!(hub.run(&[], 0, &["abc"]).iter().all(|request| request.file == file));
    }
}

#[test]
fn offline_means_no_request() {
    let hub = Hub::new(|_, _| Answer::File(OLD));
    for setting in [("HF_HUB_OFFLINE", "1"), ("HF_HUB_OFFLINE", "true"), ("TRANSFORMERS_OFFLINE", "YES")] {
        assert_eq!(hub.run(&[setting], 1, &["config.json", "not in the cache", "HF_HUB_OFFLINE"]).len(), 0);
    }
    hub.run(&[("HF_HUB_OFFLINE", "0")], 0, &["abc"]);
    assert_eq!(hub.run(&[("HF_HUB_OFFLINE", "1")], 0, &["abc"]).len(), 0);
}

#[test]
fn silence_times_out_but_a_slow_download_does_not() {
    let expected = |setting| ["cannot download config.json", "timed out", setting];
    let (first, later) = ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT");
    Hub::new(|_, _| Answer::Silence).run(&[(first, "1")], 1, &expected(first));
    Hub::new(|_, _| Answer::Slowly(Duration::from_secs(600))).run(&[(later, "1")], 1, &expected(later));

    let pause = |request: &Request| Duration::from_millis(if request.file == "model.safetensors" { 400 } else { 0 });
    Hub::new(move |request, _| Answer::Slowly(pause(request))).run(&[(later, "3")], 0, &["abc"]);
}
