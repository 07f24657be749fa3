//! The program `chat` and its parts, on tiny models and with no network.

#[allow(dead_code, reason = "these tests have no use for the tiny GPT-2")]
#[path = "../common/mod.rs"]
mod common;
mod downloads;
mod measure;
#[path = "../common/hub.rs"]
mod mock;
mod model;
mod program;
mod settings;
mod tokens;
#[path = "../../../tests/quantized/writer.rs"]
mod writer;
