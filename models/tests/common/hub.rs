//! A mock of the hub on this machine, with the one repository `tiny/model`.

// Each test program uses only some of the answers.
#![allow(dead_code)]

use crate::common::expect;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{collections::BTreeMap, mem, path::PathBuf, process::Command, thread, time::Duration};
use tempfile::{TempDir, tempdir};

pub const OLD: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

#[derive(Clone, Debug)]
pub struct Request {
    pub is_get: bool,
    pub revision: String,
    pub file: String,
}

pub enum Answer {
    /// The file, at the commit that was asked for. `main` is at this one.
    File(&'static str),
    /// The file at this commit, whichever was asked for.
    FileAt(&'static str),
    Error(u16, &'static str),
    Silence,
    /// The file in twelve pieces with this pause after each.
    Slowly(Duration),
    /// Half of the file, and then the connection closes.
    Half {
        states_length: bool,
    },
}

/// A server, an empty cache, and a program that uses them.
pub struct Hub {
    command: Vec<String>,
    endpoint: String,
    cache: TempDir,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Hub {
    /// `answer` gets each request, and how many before it had the same method and file.
    pub fn new(
        command: &[&str],
        files: BTreeMap<String, Vec<u8>>,
        answer: impl Fn(&Request, usize) -> Answer + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let command = command.iter().map(|&word| word.to_owned()).collect();
        let hub = Self { command, endpoint, cache: tempdir().unwrap(), requests: Arc::default() };
        let log = hub.requests.clone();
        thread::spawn(move || {
            let mut earlier: Vec<Request> = Vec::new();
            for stream in listener.incoming().flatten() {
                let request = read_request(&stream);
                let repeats =
                    earlier.iter().filter(|other| (other.is_get, &other.file) == (request.is_get, &request.file));
                let (answer, contents) = (answer(&request, repeats.count()), files.get(&request.file).cloned());
                earlier.push(request.clone());
                log.lock().unwrap().push(request.clone());
                thread::spawn(move || respond(stream, &request, answer, contents));
            }
        });
        hub
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .env_clear()
            .env("HF_ENDPOINT", &self.endpoint)
            .env("HF_HOME", self.cache.path());
        command
    }

    /// Runs the program, and gives the requests that it made.
    #[track_caller]
    pub fn run(&self, settings: &[(&str, &str)], status: i32, expected: &[&str]) -> Vec<Request> {
        expect(self.command().envs(settings.iter().copied()), status, expected);
        mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn cached(&self, path: &str) -> PathBuf {
        self.cache.path().join("hub/models--tiny--model").join(path)
    }
}

fn read_request(stream: &TcpStream) -> Request {
    let lines =
        Vec::from_iter(BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let [method, "", "tiny", "model", "resolve", revision, ref file @ .., "HTTP", _] =
        Vec::from_iter(lines[0].split([' ', '/']))[..]
    else {
        panic!("an unknown request: {}", lines[0]);
    };
    Request { is_get: method == "GET", revision: revision.into(), file: file.join("/") }
}

fn respond(mut stream: TcpStream, request: &Request, answer: Answer, contents: Option<Vec<u8>>) -> std::io::Result<()> {
    let (status, commit, mut body) = match (&answer, contents) {
        (&Answer::Error(status, page), _) => (status, OLD, page.into()),
        // Until the client goes.
        (Answer::Silence, _) => return std::io::copy(&mut stream, &mut std::io::sink()).map(drop),
        // With no commit, as from a mirror.
        (_, None) => return write!(stream, "HTTP/1.1 404 Status\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"),
        (Answer::File(_), Some(contents)) if request.revision != "main" => (200, &*request.revision, contents),
        (&(Answer::File(commit) | Answer::FileAt(commit)), Some(contents)) => (200, commit, contents),
        (_, Some(contents)) => (200, OLD, contents),
    };
    let mut headers = format!("ETag: \"{}\"\r\nX-Repo-Commit: {commit}", request.file.replace('/', "-"));
    if !matches!(answer, Answer::Half { states_length: false }) {
        headers += &format!("\r\nContent-Length: {}", body.len());
    }
    write!(stream, "HTTP/1.1 {status} Status\r\n{headers}\r\nConnection: close\r\n\r\n")?;
    if let Answer::Half { .. } = answer {
        body.truncate(body.len() / 2);
    }
    for piece in body.chunks(body.len() / 12 + 1).filter(|_| request.is_get) {
        stream.write_all(piece)?;
        if let Answer::Slowly(pause) = answer {
            thread::sleep(pause);
        }
    }
    Ok(())
}
