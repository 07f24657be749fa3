//! Draws a spectrogram, with its axes and a colour bar.

use crate::{
    Result,
    mel::{BANDS, MelSpectrogram, mel_of},
};
use base64::prelude::*;
use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use std::ops::Range;
use tenshape::prelude::*;

/// The colours span this much below the loudest point.
const RANGE_DECIBELS: f32 = 80.0;
/// A longer recording shows the loudest of several frames in each column.
const MAX_COLUMNS: usize = 1600;
/// From the quietest to the loudest.
const COLOURS: [[f32; 3]; 6] = [
    [0.0, 0.0, 4.0],
    [60.0, 15.0, 110.0],
    [140.0, 40.0, 130.0],
    [220.0, 75.0, 105.0],
    [255.0, 160.0, 110.0],
    [252.0, 253.0, 190.0],
];
const FONT: (&str, u32) = ("sans-serif", 15);

/// The plot, as SVG.
pub fn draw(spectrogram: &MelSpectrogram, title: &str) -> Result<String> {
    let MelSpectrogram { decibels, hop_seconds, max_hertz } = spectrogram;
    let frames = decibels.size()[1];
    // In silence, all is as quiet as can be.
    let loudest = decibels.max().item().max(-100.0 + RANGE_DECIBELS);
    // Each pixel is centred on its frame and on the peak of its band.
    let (seconds, band) =
        (-0.5 * hop_seconds..(frames as f64 - 0.5) * hop_seconds, mel_of(*max_hertz) / (BANDS + 1) as f64);
    let mels = 0.5 * band..(BANDS as f64 + 0.5) * band;

    let mut svg = String::new();
    let [picture, bar] = {
        let canvas = SVGBackend::with_string(&mut svg, (1000, 480)).into_drawing_area();
        canvas.fill(&WHITE)?;
        let titled = canvas.margin(12, 8, 12, 12).titled(&title.replace(char::is_control, " "), ("sans-serif", 22))?;
        let (left, right) = titled.margin(10, 0, 0, 0).split_horizontally(870);

        let mut chart = ChartBuilder::on(&left);
        let mut chart =
            chart.x_label_area_size(48).y_label_area_size(76).build_cartesian_2d(seconds.clone(), mels.clone())?;
        let mut axes = chart.configure_mesh();
        axes.disable_mesh().x_desc("Time (s)").y_desc("Frequency (Hz)").y_labels(0).label_style(FONT).draw()?;
        let label = TextStyle::from(FONT.into_font()).pos(Pos::new(HPos::Right, VPos::Center));
        for hertz in round_frequencies(&mels) {
            let (x, y) = chart.backend_coord(&(seconds.start, mel_of(hertz)));
            canvas.draw(&PathElement::new([(x - 6, y), (x, y)], BLACK))?;
            canvas.draw_text(&hertz.to_string(), &label, (x - 9, y))?;
        }

        let mut scale = ChartBuilder::on(&right);
        let scale = scale.margin_left(18).margin_bottom(48).right_y_label_area_size(68);
        let mut scale = scale.build_cartesian_2d(0..1, loudest - RANGE_DECIBELS..loudest)?;
        let mut axis = scale.configure_mesh();
        axis.disable_mesh()
            .y_desc("Power (dB)")
            .y_label_formatter(&|level| format!("\u{a0}{level:.0}"))
            .label_style(FONT)
            .draw()?;
        canvas.present()?;
        [chart.plotting_area().get_pixel_range(), scale.plotting_area().get_pixel_range()]
    };

    let levels = (decibels - loudest) / RANGE_DECIBELS + 1.0;
    let columns = levels.adaptive_max_pool1d(size![frames.min(MAX_COLUMNS)]);
    let images = [
        image(picture, columns.flip(axes![0]).as_dyn())?,
        image(bar, linspace!(1.0, 0.0, 256).unsqueeze::<1>().as_dyn())?,
    ];
    svg.insert_str(svg.rfind("</svg>").expect("the SVG is complete"), &images.concat());
    Ok(svg)
}

/// Frequencies such as 200, 500 and 1000, as many as fit apart on this range of the mel scale.
fn round_frequencies(mels: &Range<f64>) -> Vec<f64> {
    let mut chosen: Vec<f64> = Vec::new();
    for hertz in (0..9).rev().flat_map(|power| [5.0, 2.0, 1.0].map(|digit| digit * 10_f64.powi(power))) {
        let is_apart = |above: &f64| mel_of(*above) - mel_of(hertz) > (mels.end - mels.start) / 20.0;
        if mels.contains(&mel_of(hertz)) && chosen.last().is_none_or(is_apart) {
            chosen.push(hertz);
        }
    }
    chosen
}

/// An element that stretches a matrix of `levels` from 0 to 1 over these pixels. A rectangle for each would take megabytes.
fn image((across, down): (Range<i32>, Range<i32>), levels: &DynTensor) -> Result<String> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, levels.size()[1] as u32, levels.size()[0] as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&Vec::from_iter(levels.to_vec()?.into_iter().flat_map(colour)))?;
    let (x, y, width, height, data) =
        (across.start, down.start, across.len(), down.len(), BASE64_STANDARD.encode(bytes));
    Ok(format!(
        "<image x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" preserveAspectRatio=\"none\" \
         href=\"data:image/png;base64,{data}\"/>\n"
    ))
}

fn colour(level: f32) -> [u8; 3] {
    let position = level.clamp(0.0, 1.0) * (COLOURS.len() - 1) as f32;
    let below = (position as usize).min(COLOURS.len() - 2);
    let (low, high, share) = (COLOURS[below], COLOURS[below + 1], position - below as f32);
    std::array::from_fn(|channel| (low[channel] + share * (high[channel] - low[channel])).round() as u8)
}
