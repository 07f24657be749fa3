//! Draws the data, the predicted mean, and a band around it.

use crate::Result;
use plotters::prelude::*;
use std::path::Path;

/// 95% of a normal distribution lies within this many standard deviations.
const BAND: f64 = 1.96;

pub struct Prediction {
    pub x: Vec<f64>,
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
}

impl Prediction {
    /// The curve that lies `deviations` above the mean.
    fn curve(&self, deviations: f64) -> Vec<(f64, f64)> {
        (0..self.x.len()).map(|i| (self.x[i], self.mean[i] + deviations * self.deviation[i])).collect()
    }
}

pub fn save(path: &Path, x: &[f64], y: &[f64], prediction: &Prediction) -> Result<()> {
    let outline = Vec::from_iter(prediction.curve(BAND).into_iter().chain(prediction.curve(-BAND).into_iter().rev()));
    let heights = || outline.iter().map(|&(_, y)| y).chain(y.iter().copied());
    let (low, high) = (heights().fold(f64::INFINITY, f64::min), heights().fold(f64::NEG_INFINITY, f64::max));
    let across = prediction.x[0]..prediction.x[prediction.x.len() - 1];

    let (canvas, font) = (SVGBackend::new(path, (800, 480)).into_drawing_area(), ("sans-serif", 15));
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption("Gaussian-process regression", ("sans-serif", 22))
        .margin(16)
        .set_left_and_bottom_label_area_size(56)
        .build_cartesian_2d(across, low - 0.05 * (high - low)..high + 0.2 * (high - low))?;
    chart.configure_mesh().x_desc("x").y_desc("y").label_style(font).max_light_lines(0).draw()?;

    let (band, line, dot) = (BLUE.mix(0.15).filled(), BLUE.stroke_width(2), BLACK.mix(0.7).filled());
    let series = chart.draw_series([Polygon::new(outline, band)])?;
    series
        .label("95% interval of the signal")
        .legend(move |(x, y)| Rectangle::new([(x, y - 6), (x + 20, y + 6)], band));
    let series = chart.draw_series([PathElement::new(prediction.curve(0.0), line)])?;
    series.label("mean").legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
    let series = chart.draw_series(x.iter().zip(y).map(|(&x, &y)| Circle::new((x, y), 3, dot)))?;
    series.label("data").legend(move |(x, y)| Circle::new((x + 10, y), 3, dot));
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(font)
        .background_style(WHITE)
        .border_style(BLACK)
        .draw()?;
    Ok(canvas.present()?)
}
