//! Draws the loss and some predictions, as SVG.

use anyhow::{Context, Result};
use models::fashion_mnist::CLASS_NAMES;
use networks::classifier::{Images, Labels};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use std::path::Path;

const ROWS: usize = 4;
const COLUMNS: usize = 8;
/// How many images fill the grid of predictions.
pub const MAX_IMAGES: usize = ROWS * COLUMNS;

const FONT: &str = "sans-serif";
/// How many steps the smooth line averages.
const WINDOW: usize = 50;

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}

/// Each step's loss, under its running mean.
pub fn losses(path: &Path, losses: &[f32]) -> Result<()> {
    draw(path, (800, 480), |canvas| {
        let highest = losses.iter().copied().fold(0.1, f32::max);
        let mut chart = ChartBuilder::on(canvas)
            .caption("Training loss", (FONT, 24))
            .margin(20)
            .x_label_area_size(44)
            .y_label_area_size(56)
            .build_cartesian_2d(0..losses.len(), 0.0..highest)?;
        chart
            .configure_mesh()
            .x_desc("step")
            .y_desc("cross-entropy")
            .label_style((FONT, 16))
            .light_line_style(TRANSPARENT)
            .draw()?;

        let running_mean = (1..=losses.len()).map(|end| mean(&losses[end.saturating_sub(WINDOW)..end]));
        let lines = [
            ("each batch".to_owned(), losses.to_vec(), BLUE.mix(0.25).stroke_width(1)),
            (format!("mean of the last {WINDOW}"), running_mean.collect(), BLUE.stroke_width(2)),
        ];
        for (label, values, style) in lines {
            chart
                .draw_series(LineSeries::new((1..).zip(values), style))?
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::UpperRight).label_font((FONT, 16));
        Ok(legend.background_style(WHITE).border_style(BLACK).draw()?)
    })
}

/// Images above their predicted classes. A wrong one is red, and has the true class below it.
pub fn predictions(path: &Path, images: &Images, labels: &Labels, predicted: &Labels) -> Result<()> {
    const SCALE: i32 = 4;
    const SIDE: i32 = 28 * SCALE;
    const MARGIN: i32 = 8;
    draw(path, (COLUMNS as u32 * 128, ROWS as u32 * 164 + 40), |canvas| {
        let cells = canvas.titled("Predictions for the first test images", (FONT, 24))?.split_evenly((ROWS, COLUMNS));
        let classes = labels.to_vec().into_iter().zip(predicted.to_vec());
        for ((cell, image), (label, predicted)) in cells.iter().zip(images.unbind::<0>()).zip(classes) {
            for (index, ink) in (0..).zip(image.to_vec()).filter(|&(_, ink)| ink > 0.0) {
                let (x, y) = (MARGIN + index % 28 * SCALE, MARGIN + index / 28 * SCALE);
                let grey = (255.0 * (1.0 - ink)) as u8;
                cell.draw(&Rectangle::new([(x, y), (x + SCALE, y + SCALE)], RGBColor(grey, grey, grey).filled()))?;
            }
            let colour = if predicted == label { BLACK } else { RED };
            let style = (FONT, 17).into_font().color(&colour).pos(Pos::new(HPos::Center, VPos::Top));
            let (x, y) = (MARGIN + SIDE / 2, MARGIN + SIDE + 6);
            cell.draw_text(CLASS_NAMES[predicted as usize], &style, (x, y))?;
            if predicted != label {
                cell.draw_text(&format!("(true: {})", CLASS_NAMES[label as usize]), &style, (x, y + 17))?;
            }
        }
        Ok(())
    })
}

fn draw(path: &Path, size: (u32, u32), contents: impl FnOnce(&Canvas) -> Result<()>) -> Result<()> {
    let save = || {
        let canvas = SVGBackend::new(path, size).into_drawing_area();
        canvas.fill(&WHITE)?;
        contents(&canvas)?;
        anyhow::Ok(canvas.present()?)
    };
    save().with_context(|| format!("cannot save the plot {}", path.display()))
}
