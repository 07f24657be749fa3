//! Prints tensors in PyTorch's layout, with Rust's spelling of dtypes and truth values.

use crate::{
    device::Device,
    dtype::{Complex, DType, Scalar, with_any_element},
    dyn_tensor::DynTensor,
    error::Result,
};
use std::fmt;

const OPENING: &str = "tensor(";
const LINE_WIDTH: usize = 80;
const PRECISION: usize = 4;
/// A tensor with more elements than this shows only the edges of each dim.
const THRESHOLD: usize = 1000;
const EDGE_ITEMS: usize = 3;

/// A precision, as in `{:.2}`, sets the number of decimals.
impl fmt::Display for DynTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Ok(all)) = self.array.is_batched().then(|| self.all_examples()) {
            writeln!(f, "batched by vmap over {:?}:", &all.size()[..all.ndim() - self.ndim()])?;
            return fmt::Display::fmt(&all, f);
        }
        let body = match self.numel() {
            0 => "[]".to_owned(),
            _ => Printer::new(self, f.precision().unwrap_or(PRECISION))
                .map_or_else(|error| format!("<{error}>"), |printer| printer.print()),
        };
        let mut text = format!("{OPENING}{body}");
        // PyTorch counts two more than the line holds, except on a line that a suffix starts.
        let mut line_length = text.len() - text.rfind('\n').map_or(0, |end| end + 1) + 2;
        for suffix in self.suffixes() {
            if line_length + suffix.len() + 2 > LINE_WIDTH {
                text += &format!(",\n{:1$}{suffix}", "", OPENING.len());
                line_length = OPENING.len() + suffix.len();
            } else {
                text += &format!(", {suffix}");
                line_length += suffix.len() + 2;
            }
        }
        write!(f, "{text})")
    }
}

impl fmt::Debug for DynTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl DynTensor {
    /// What the printed values do not show.
    fn suffixes(&self) -> impl Iterator<Item = String> {
        let is_empty = self.numel() == 0;
        let is_implied = self.dtype() == DType::F32
            || (!is_empty && matches!(self.dtype(), DType::I64 | DType::Bool | DType::ComplexF32));
        let sizes = self.size().iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        [
            (self.device() != Device::Cpu).then(|| format!("device='{}'", self.device())),
            (is_empty && self.ndim() != 1).then(|| format!("size=({sizes})")),
            (!is_implied).then(|| format!("dtype={}", self.dtype())),
            self.grad_fn()
                .map(|op| format!("grad_fn={op}"))
                .or_else(|| self.requires_grad().then(|| "requires_grad=true".into())),
        ]
        .into_iter()
        .flatten()
    }
}

/// The elements to show, and how.
struct Printer {
    /// In row-major order.
    values: Vec<Scalar>,
    /// For each dim, how many positions are shown, and whether some between them are left out.
    dims: Vec<(usize, bool)>,
    /// That of real elements, or of the real parts.
    style: Style,
    imaginary_style: Option<Style>,
}

/// How a list of real numbers is written.
struct Style {
    notation: Notation,
    precision: usize,
    width: usize,
}

/// All floats of one tensor are written the same way.
#[derive(Clone, Copy)]
enum Notation {
    Whole,
    Decimal,
    Scientific,
}

impl Printer {
    fn new(tensor: &DynTensor, precision: usize) -> Result<Self> {
        let is_cut = |&size: &usize| tensor.numel() > THRESHOLD && size > 2 * EDGE_ITEMS;
        let dims: Vec<_> = tensor
            .size()
            .iter()
            .map(|size| if is_cut(size) { (2 * EDGE_ITEMS, true) } else { (*size, false) })
            .collect();
        let mut values = Vec::new();
        collect_edges(&tensor.detach(), &dims, &mut values)?;
        if !tensor.dtype().is_complex() {
            return Ok(Self { style: Style::of(&values, precision), imaginary_style: None, values, dims });
        }
        let style = |part: fn(Complex<f64>) -> f64| {
            Style::of(&Vec::from_iter(values.iter().map(|value| part(value.to()).into())), precision)
        };
        Ok(Self { style: style(|z| z.re), imaginary_style: Some(style(|z| z.im)), values, dims })
    }

    fn element(&self, value: Scalar) -> String {
        let padded = |value: Scalar| format!("{:>1$}", self.style.spell(value), self.style.width);
        let (Scalar::Complex(Complex { re, im }), Some(style)) = (value, &self.imaginary_style) else {
            return padded(value);
        };
        let imaginary = style.spell(im.into());
        format!("{}{}{imaginary}j", padded(re.into()), if imaginary.starts_with('-') { "" } else { "+" })
    }

    fn print(&self) -> String {
        self.block(&self.values, &self.dims, OPENING.len())
    }

    fn block(&self, values: &[Scalar], dims: &[(usize, bool)], indent: usize) -> String {
        let [(shown, is_cut), inner @ ..] = dims else { return self.element(values[0]) };
        let mut items: Vec<String> =
            values.chunks(values.len() / shown).map(|part| self.block(part, inner, indent + 1)).collect();
        if *is_cut {
            items.insert(EDGE_ITEMS, if inner.is_empty() { " ..." } else { "..." }.into());
        }
        if inner.is_empty() {
            let width = self.style.width + self.imaginary_style.as_ref().map_or(0, |style| style.width + 1);
            let per_line = ((LINE_WIDTH - indent) / (width + 2)).max(1);
            items = items.chunks(per_line).map(|line| line.join(", ")).collect();
        }
        format!("[{}]", items.join(&format!(",{}{}", "\n".repeat(inner.len().max(1)), " ".repeat(indent + 1))))
    }
}

impl Style {
    fn of(values: &[Scalar], precision: usize) -> Self {
        // Zeros, infinities and NaN have no say in the notation or the width.
        let has_say = |value: &&Scalar| !matches!(value, Scalar::Float(value) if *value == 0.0 || !value.is_finite());
        let sizes = values.iter().filter(has_say).map(|value| value.to::<f64>().abs());
        let (smallest, largest) = (sizes.clone().fold(f64::INFINITY, f64::min), sizes.clone().fold(0.0, f64::max));
        let notation = if largest / smallest > 1000.0 || largest > 1e8 || smallest < 1e-4 {
            Notation::Scientific
        } else if sizes.clone().all(|size| size.fract() == 0.0) {
            Notation::Whole
        } else {
            Notation::Decimal
        };
        let mut style = Self { notation, precision, width: 1 };
        style.width = values.iter().filter(has_say).map(|&value| style.spell(value).len()).max().unwrap_or(1);
        style
    }

    fn spell(&self, value: Scalar) -> String {
        let (Scalar::Float(value), precision) = (value, self.precision) else { return value.to_string() };
        match self.notation {
            _ if !value.is_finite() => value.to_string().to_lowercase(),
            Notation::Whole => format!("{value:.0}."),
            Notation::Decimal => format!("{value:.precision$}"),
            Notation::Scientific => {
                let text = format!("{value:.precision$e}");
                let (mantissa, exponent) = text.split_once('e').expect("scientific notation");
                format!("{mantissa}e{:+03}", exponent.parse::<i32>().expect("an exponent"))
            }
        }
    }
}

/// Reads only the elements that are shown, so that printing a huge tensor is cheap.
fn collect_edges(tensor: &DynTensor, dims: &[(usize, bool)], values: &mut Vec<Scalar>) -> Result<()> {
    if dims.iter().all(|&(_, is_cut)| !is_cut) {
        with_any_element!(tensor.dtype(), T => values.extend(tensor.to_vec::<T>()?.into_iter().map(Scalar::from)));
        return Ok(());
    }
    let (shown, is_cut) = (dims[0].0 as isize, dims[0].1);
    let position = |index| if is_cut && index >= shown / 2 { index - shown } else { index };
    (0..shown).try_for_each(|index| collect_edges(&tensor.select(0, position(index))?, &dims[1..], values))
}
