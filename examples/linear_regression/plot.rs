//! Draws points and a straight line.

use crate::Result;
use plotters::prelude::*;
use std::{ops::Range, path::Path};

/// More than this would only make the file large.
const MAX_POINTS: usize = 5000;

pub struct Plot {
    pub xs: Vec<f64>,
    pub ys: Vec<f64>,
    pub slope: f64,
    pub intercept: f64,
    axes: [&'static str; 2],
    line_label: String,
}

impl Plot {
    /// The points and the line fitted to them.
    pub fn line(xs: Vec<f64>, ys: Vec<f64>, slope: f64, intercept: f64) -> Self {
        Self { xs, ys, slope, intercept, axes: ["x", "y"], line_label: format!("y = {slope:.3} x {intercept:+.3}") }
    }

    /// For several features: each target against its prediction.
    pub fn predictions(predicted: Vec<f64>, actual: Vec<f64>) -> Self {
        Self {
            axes: ["predicted y", "actual y"],
            line_label: "a perfect fit".into(),
            ..Self::line(predicted, actual, 1.0, 0.0)
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let across = span(self.xs.iter().copied());
        let line = [across.start, across.end].map(|x| (x, self.slope * x + self.intercept));
        let up = span(self.ys.iter().copied().chain(line.map(|(_, y)| y)));

        let canvas = SVGBackend::new(path, (720, 480)).into_drawing_area();
        canvas.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&canvas)
            .caption("Linear regression", ("sans-serif", 22))
            .margin(16)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(across, up)?;
        chart
            .configure_mesh()
            .x_desc(self.axes[0])
            .y_desc(self.axes[1])
            .label_style(("sans-serif", 15))
            .max_light_lines(0)
            .draw()?;

        let (dot, stroke) = (BLUE.mix(0.6).filled(), RED.stroke_width(2));
        let points = self.xs.iter().zip(&self.ys).step_by(self.xs.len().div_ceil(MAX_POINTS));
        chart
            .draw_series(points.map(|(&x, &y)| Circle::new((x, y), 3, dot)))?
            .label("data")
            .legend(move |(x, y)| Circle::new((x + 10, y), 3, dot));
        chart
            .draw_series([PathElement::new(line, stroke)])?
            .label(&self.line_label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], stroke));
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperLeft)
            .label_font(("sans-serif", 15))
            .background_style(WHITE)
            .border_style(BLACK)
            .draw()?;
        Ok(canvas.present()?)
    }
}

/// A range that holds the values with a margin, even if they are all equal.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) =
        values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)));
    let margin = if high > low { (0.05 * (high - low)).max(1e-9 * high.abs()) } else { high.abs().max(1.0) };
    low - margin..high + margin
}
