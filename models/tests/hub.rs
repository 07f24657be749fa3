//! Downloads, from a mock of the hub on this machine.

mod common;
#[path = "common/hub.rs"]
mod mock;

use common::{GPT2, tiny_gpt2_files};
use mock::{Answer, Hub, OLD, Request};
use std::{fs, time::Duration};

const NEW: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const ERROR_PAGES: [(&str, &str); 4] = [
    ("<html>Forbidden</html>", "an HTML page"),
    (r#"{"error": "Forbidden"}"#, "a server's error message"),
    ("Forbidden", "plain text"),
    ("", "empty"),
];

fn gpt2_hub(answer: impl Fn(&Request, usize) -> Answer + Send + 'static) -> Hub {
    let files = tiny_gpt2_files().map(|(name, contents)| (name.to_owned(), contents));
    Hub::new(&[GPT2, "abc", "-n", "2", "--model", "tiny/model"], files.into(), answer)
}

#[test]
fn a_failed_download_names_the_file_and_what_to_do() {
    gpt2_hub(|_, _| Answer::Error(404, "")).run(
        &[],
        1,
        &["cannot download config.json of tiny/model", "Check --model"],
    );
}

#[test]
fn every_file_comes_from_one_commit_and_only_once() {
    // `main` moves on as soon as the config has been sent.
    let hub = gpt2_hub(|request, _| Answer::File(if request.file == "config.json" { OLD } else { NEW }));
    let requests = hub.run(&[], 0, &["abc"]);
    assert!(requests.iter().all(|request| request.file == "config.json" || request.revision == OLD), "{requests:?}");
    assert!(FILES.iter().all(|file| hub.cached(&format!("snapshots/{OLD}/{file}")).is_file()));
    assert_eq!(hub.run(&[], 0, &["abc"]).len(), 0);

    let mirror = gpt2_hub(|request, _| Answer::FileAt(if request.file == "config.json" { OLD } else { NEW }));
    mirror.run(&[], 1, &["cannot download tokenizer.json", OLD, NEW]);
}

#[test]
fn a_cache_that_lacks_a_file_moves_to_the_latest_commit() {
    let hub = gpt2_hub(|request, repeats| match (&*request.file, &*request.revision) {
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
        let hub = gpt2_hub(move |request, repeats| match request.is_get && request.file == file && repeats < 3 {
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
    let hub = gpt2_hub(|_, _| Answer::File(OLD));
    hub.run(&[], 0, &["abc"]);
    for (file, (page, kind)) in FILES.into_iter().rev().cycle().zip(ERROR_PAGES.into_iter().rev()) {
        fs::write(hub.cached(&format!("snapshots/{OLD}/{file}")), page).unwrap();
        assert_eq!(hub.run(&[("HF_HUB_OFFLINE", "1")], 1, &[file, kind, "HF_HUB_OFFLINE"]).len(), 0);
        assert!(hub.run(&[], 0, &["abc"]).iter().all(|request| request.file == file));
    }
}

#[test]
fn offline_means_no_request() {
    let hub = gpt2_hub(|_, _| Answer::File(OLD));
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
    gpt2_hub(|_, _| Answer::Silence).run(&[(first, "1")], 1, &expected(first));
    gpt2_hub(|_, _| Answer::Slowly(Duration::from_secs(600))).run(&[(later, "1")], 1, &expected(later));

    let pause = |request: &Request| Duration::from_millis(if request.file == "model.safetensors" { 400 } else { 0 });
    gpt2_hub(move |request, _| Answer::Slowly(pause(request))).run(&[(later, "3")], 0, &["abc"]);
}
