use super::*;
use approx::assert_abs_diff_eq;
use hound::{SampleFormat, WavSpec, WavWriter};
use std::{io::Cursor, path::Path};

/// `scripts/make_mel_fixtures.py` makes it, and records PyTorch's result.
const RECORDING: &[u8] = include_bytes!("recording.wav");

/// A ramp that every format holds exactly.
fn ramp(length: usize) -> Vec<f32> {
    (0..length).map(|step| (step % 256) as f32 / 128.0 - 1.0).collect()
}

/// hound writes an extensible header for more than 16 bits or 2 channels.
fn encoded(samples: &[f32], channels: u16, bits_per_sample: u16, sample_format: SampleFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let spec = WavSpec { channels, sample_rate: 8000, bits_per_sample, sample_format };
    let mut writer = WavWriter::new(&mut file, spec).unwrap();
    for &sample in samples.iter().flat_map(|sample| vec![sample; channels.into()]) {
        match sample_format {
            SampleFormat::Float => writer.write_sample(sample).unwrap(),
            SampleFormat::Int => {
                writer.write_sample((sample * 2_f32.powi(i32::from(bits_per_sample) - 1)) as i32).unwrap()
            }
        }
    }
    writer.finalize().unwrap();
    file.into_inner()
}

fn patched(mut file: Vec<u8>, start: usize, bytes: &[u8]) -> Vec<u8> {
    file[start..start + bytes.len()].copy_from_slice(bytes);
    file
}

#[test]
fn the_decibels_are_pytorchs() -> Result<()> {
    let expected = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/mel_spectrogram/pytorch.npy");
    let expected: Tensor<shape![80, usize]> = Tensor::load_npy(expected)?;
    assert_abs_diff_eq!(MelSpectrogram::of(&wav::decode(RECORDING)?)?.decibels, expected, epsilon = 1e-3);
    Ok(())
}

#[test]
fn blocks_of_frames_join_up() -> Result<()> {
    // At this rate the hop is 80, so every frame away from the ends sees the same samples.
    let frames = mel::FRAMES_PER_BLOCK + 10;
    let samples = ramp(80).repeat(frames - 1);
    let found = MelSpectrogram::of(&wav::decode(&encoded(&samples, 1, 16, SampleFormat::Int))?)?.decibels;
    assert_eq!(found.size(), [80, frames]);
    assert!((slice!(found[.., 4..-4]) - slice!(found[.., 4..5])).abs().max().item() < 1e-3);
    Ok(())
}

#[test]
fn every_format_gives_the_same_samples() -> Result<()> {
    let samples = ramp(300);
    let integers = |channels, bits| encoded(&samples, channels, bits, SampleFormat::Int);
    let mut files = vec![integers(1, 8), integers(2, 16), integers(6, 16), integers(2, 24), integers(1, 32)];
    files.push(encoded(&samples, 2, 32, SampleFormat::Float));

    let plain = integers(1, 16);
    let with_a_note = [&plain[..36], b"note\x03\0\0\0abc\0", &plain[36..], b"LIST\x04\0\0\0INFO"].concat();
    let with_24_of_32_bits = patched(integers(1, 32), 38, &[24]);
    let from_a_pipe = patched(plain.clone(), 40, &[0xff; 4]);
    let mut of_f64 = patched(patched(from_a_pipe[..44].to_vec(), 20, &[3]), 32, &[8, 0, 64]);
    of_f64.extend(samples.iter().flat_map(|&sample| f64::from(sample).to_le_bytes()));
    files.extend([with_a_note, with_24_of_32_bits, from_a_pipe, of_f64]);

    for (number, file) in files.iter().enumerate() {
        let recording = wav::decode(file)?;
        assert!(recording.rate == 8000 && recording.samples.to_vec() == samples, "file {number}");
    }
    Ok(())
}

#[test]
fn a_bad_file_gets_one_line_that_names_it_and_the_cause() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (path, plot) = (folder.path().join("bad.wav"), folder.path().join("plot.svg"));
    let of_length = |length| encoded(&ramp(length), 1, 16, SampleFormat::Int);
    for (file, cause) in [
        (vec![], "it is empty"),
        (b"ID3 and then some music".to_vec(), "not a WAV file"),
        (RECORDING[..30].to_vec(), "cut off before its samples"),
        (RECORDING[..1044].to_vec(), "cut off: 1000 of its"),
        (of_length(0), "no samples"),
        (of_length(256), "too short: it has 256 samples, and at 8000 Hz a frame needs 257"),
        (patched(of_length(300), 20, &[7]), "encoding, 0x7"),
        (patched(of_length(300), 24, &[0; 4]), "at 0 Hz"),
        (encoded(&[f32::NAN; 300], 1, 32, SampleFormat::Float), "NaN"),
    ] {
        fs::write(&path, file)?;
        let message = run(&Options { wav: Some(path.clone()), plot: plot.clone(), npy: None }).unwrap_err().to_string();
        assert!(message.contains("bad.wav") && message.contains(cause) && !message.contains('\n'), "{message}");
    }
    assert!(!plot.exists());
    Ok(())
}

#[test]
fn the_plot_has_its_labels_and_keeps_a_name_as_text() -> Result<()> {
    let svg = plot::draw(&MelSpectrogram::of(&wav::decode(RECORDING)?)?, "<b> & \u{1}c")?;
    for part in ["Time (s)", "Frequency (Hz)", "Power (dB)", "\n1000\n", "&lt;b&gt; &amp;  c"] {
        assert!(svg.contains(part), "{part}");
    }
    assert_eq!(svg.matches("<image ").count(), 2);
    Ok(())
}

#[test]
fn with_no_file_it_saves_the_spectrogram_of_a_tune() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (plot, npy) = (folder.path().join("plot.svg"), folder.path().join("decibels.npy"));
    run(&Options { wav: None, plot: plot.clone(), npy: Some(npy.clone()) })?;
    let decibels: Tensor<shape![80, 401]> = Tensor::load_npy(npy)?;
    // The first note is at 220 Hz, which is nearest the peak of band 8.
    assert_eq!(decibels.select::<1>(20).argmax().item(), 8);
    assert!(fs::read_to_string(plot)?.contains("an arpeggio"));
    Ok(())
}
