//! Reads the samples of a WAV file.
//!
//! The crate hound would not do: it refuses the `f64` that SciPy writes and any chunk of an odd length, and misreads
//! 24 bits in a container of 32.

use crate::Result;
use tenshape::prelude::*;

const INTEGERS: u32 = 1;
const FLOATS: u32 = 3;
/// The format's real tag comes later in the chunk.
const EXTENSIBLE: u32 = 0xfffe;
/// The length of the samples, from a program that wrote to a pipe and so could not go back to fill it in.
const UNKNOWN_LENGTHS: [u32; 2] = [u32::MAX, 0x7fff_f000];

pub struct Recording {
    /// The mean of the channels. Full scale is 1.
    pub samples: Tensor<shape![usize]>,
    pub rate: u32,
}

pub fn decode(file: &[u8]) -> Result<Recording> {
    if file.is_empty() {
        return Err("it is empty".into());
    }
    if !file.starts_with(b"RIFF") || file.get(8..12).is_some_and(|form| form != b"WAVE") {
        return Err("it is not a WAV file: it does not start with RIFF and WAVE".into());
    }
    let (mut rest, mut format) = (file.get(12..).unwrap_or_default(), None);
    loop {
        let (header, body) = rest.split_at_checked(8).ok_or("it is cut off before its samples begin")?;
        let (name, length) = (&header[..4], number(&header[4..]));
        if name == b"data" {
            let data = if UNKNOWN_LENGTHS.contains(&length) { Some(body) } else { body.get(..length as usize) };
            let data =
                data.ok_or(format!("it is cut off: {} of its {length} bytes of samples are there", body.len()))?;
            return decode_samples(format.ok_or("its samples come before their format")?, data);
        }
        if name == b"fmt " {
            format = body.get(..length as usize);
        }
        // A chunk is padded to an even length.
        rest = body.get((length as usize).saturating_add(length as usize % 2)..).unwrap_or_default();
    }
}

fn decode_samples(format: &[u8], data: &[u8]) -> Result<Recording> {
    let field = |start: usize, end: usize| format.get(start..end).map(number).ok_or("its format chunk is too short");
    let tag = if field(0, 2)? == EXTENSIBLE { field(24, 26)? } else { field(0, 2)? };
    let (channels, rate, frame_bytes) = (field(2, 4)? as usize, field(4, 8)?, field(12, 14)? as usize);
    if channels == 0 || rate == 0 || !frame_bytes.is_multiple_of(channels) {
        return Err(format!("its format is damaged: {channels} channels in {frame_bytes} bytes, at {rate} Hz").into());
    }
    let sample_bytes = frame_bytes / channels;
    let value: fn(&[u8]) -> f32 = match (tag, sample_bytes) {
        (INTEGERS, 1) => |bytes| f32::from(bytes[0]) / 128.0 - 1.0,
        // The bits that count are the highest of the container.
        (INTEGERS, 2..=4) => |bytes| (number(bytes) << (32 - 8 * bytes.len())).cast_signed() as f32 / 2_f32.powi(31),
        (FLOATS, 4) => |bytes| f32::from_bits(number(bytes)),
        (FLOATS, 8) => |bytes| f64::from_le_bytes(bytes.try_into().expect("8 bytes")) as f32,
        _ => {
            return Err(
                format!("its encoding, {tag:#x} in {sample_bytes} bytes, is not plain integers or floats").into()
            );
        }
    };
    if data.len() < frame_bytes {
        return Err("it has no samples".into());
    }
    let mean = |frame: &[u8]| frame.chunks(sample_bytes).map(value).sum::<f32>() / channels as f32;
    let samples = Vec::from_iter(data.chunks_exact(frame_bytes).map(mean));
    let length = samples.len();
    Ok(Recording { samples: Tensor::from_vec(samples, size![length])?, rate })
}

/// A little-endian number of up to four bytes.
fn number(bytes: &[u8]) -> u32 {
    bytes.iter().rfold(0, |high, &byte| high << 8 | u32::from(byte))
}
