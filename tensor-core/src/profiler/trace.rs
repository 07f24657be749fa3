//! Writes a timeline in Chrome's Trace Event format, which Perfetto opens.

use std::{
    fmt::{self, Write},
    path::Path,
    time::Duration,
};

use super::{
    Kind, Profile,
    recorder::{MemorySample, Record},
};
use crate::error::{Result, error};
use tenshape_macros::on_demand;

#[on_demand]
impl Profile {
    /// Writes the [`trace`](Self::trace) to a file.
    #[doc(alias = "export_chrome_trace")]
    pub fn save_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        std::fs::write(path, self.trace()).map_err(|cause| error!(Io, "{path:?}: {cause}").in_op("save_trace", []))
    }

    /// Every call, as JSON that [Perfetto](https://ui.perfetto.dev) and `chrome://tracing` open. It has a track for the
    /// thread, one for each GPU, and a graph of each device's memory.
    pub fn trace(&self) -> String {
        let mut json = String::new();
        self.write_trace(&mut json).expect("a string takes any text");
        json
    }

    fn write_trace(&self, json: &mut String) -> fmt::Result {
        let timeline = &self.timeline;
        json.push_str(r#"{"traceEvents":["#);
        json.push_str(r#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"tenshape"}}"#);
        write_track_name(json, HOST_TRACK, "host")?;
        for record in &timeline.records {
            write_slice(json, HOST_TRACK, record, record.start, record.duration())?;
        }
        let mut named_tracks = Vec::new();
        for work in &timeline.gpu_work {
            let track = HOST_TRACK + 1 + work.gpu;
            if !named_tracks.contains(&track) {
                named_tracks.push(track);
                write_track_name(json, track, &format!("cuda:{}", work.gpu))?;
            }
            write_slice(json, track, &timeline.records[work.tag], work.start, work.duration)?;
        }
        for &MemorySample { time, device, bytes } in &timeline.memory {
            let time = Microseconds(time);
            writeln!(json, ",")?;
            write!(json, r#"{{"ph":"C","pid":1,"name":"{device} memory","ts":{time},"args":{{"bytes":{bytes}}}}}"#)?;
        }
        writeln!(json, "]}}")
    }
}

const HOST_TRACK: usize = 1;

#[on_demand]
fn write_track_name(json: &mut String, track: usize, name: &str) -> fmt::Result {
    writeln!(json, ",")?;
    write!(json, r#"{{"ph":"M","pid":1,"tid":{track},"name":"thread_name","args":{{"name":"{name}"}}}}"#)
}

#[on_demand]
fn write_slice(json: &mut String, track: usize, record: &Record, start: Duration, duration: Duration) -> fmt::Result {
    let category = match record.kind {
        Kind::Op => "op",
        Kind::Backward => "backward",
        Kind::Span => "span",
    };
    let (name, start, duration) = (JsonString(&record.name), Microseconds(start), Microseconds(duration));
    writeln!(json, ",")?;
    write!(json, r#"{{"ph":"X","pid":1,"tid":{track},"cat":"{category}","name":{name},"ts":{start},"dur":{duration}"#)?;
    let operands = Vec::from_iter(record.operands.iter().map(|(dtype, sizes)| format!("{dtype} {:?}", &sizes[..])));
    if !operands.is_empty() {
        write!(json, r#","args":{{"operands":"{}"}}"#, operands.join(", "))?;
    }
    json.write_char('}')
}

/// Prints exactly, so that rounding cannot make a call end after its caller.
struct Microseconds(Duration);

#[on_demand]
impl fmt::Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.as_micros(), self.0.subsec_nanos() % 1000)
    }
}

/// Prints in quotes, with the escapes that JSON requires. The core has serde_json only with the feature `safetensors`.
struct JsonString<'a>(&'a str);

#[on_demand]
impl fmt::Display for JsonString<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|letter| match letter {
            // Perfetto decodes only the short escapes in a name.
            '"' | '\\' | '\n' | '\r' | '\t' => write!(f, "{}", letter.escape_default()),
            '\0'..' ' => write!(f, "\\u{:04x}", u32::from(letter)),
            _ => f.write_char(letter),
        })?;
        f.write_char('"')
    }
}
