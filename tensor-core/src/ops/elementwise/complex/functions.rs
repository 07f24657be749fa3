//! Each complex function: its formula, what it saves, and its gradient.

use super::{
    super::{MAX_ARITY, TableEntry, table},
    Function, Gradient, Saves, Yields, mul_conj, times_i,
};
use crate::{
    device::ComplexMap,
    dyn_tensor::DynTensor,
    error::Result,
    scalar::{Number, Real, Symbol, complex::Parts},
};
use std::f64::consts::{LN_2, LN_10, LOG2_E, LOG10_E};

type Formula = fn([Parts; MAX_ARITY]) -> Parts;
type General = fn(&DynTensor, &[DynTensor], usize) -> Result<DynTensor>;

impl Function {
    const fn new(formula: Formula, saves: Saves, gradient: General) -> Self {
        let gradient = Gradient::General(gradient);
        Self { formula, on_each_part: None, fast_path: None, yields: Yields::Complex, saves, gradient }
    }

    /// `derivative` gets the operand or the result, whichever it `saves`.
    const fn holomorphic(formula: Formula, saves: Saves, derivative: fn(&DynTensor) -> Result<DynTensor>) -> Self {
        let gradient = Gradient::Derivative(derivative);
        Self { formula, on_each_part: None, fast_path: None, yields: Yields::Complex, saves, gradient }
    }

    const fn predicate(formula: Formula) -> Self {
        Self::new(formula, Saves::Nothing, |_, _, _| unreachable!("it is never recorded")).yielding(Yields::Bool)
    }

    const fn yielding(self, yields: Yields) -> Self {
        Self { yields, ..self }
    }

    const fn fast_path(self, op: ComplexMap) -> Self {
        Self { fast_path: Some(op), ..self }
    }

    const fn on_each_part(self, entry: &'static TableEntry) -> Self {
        Self { on_each_part: Some(entry), ..self }
    }
}

/// Declares a static for each function, and `by_name`, which finds those that stand for an entry of the op table.
macro_rules! functions {
    ($($NAME:ident $($entry:literal)? = $function:expr;)*) => {
        $(pub(in crate::ops) static $NAME: Function = $function;)*

        pub(super) fn by_name(name: &str) -> Option<&'static Function> {
            match name {
                $($($entry => Some(&$NAME),)?)*
                _ => None,
            }
        }
    };
}

use {Function as F, Saves::*};

functions! {
    ADD "add" = F::new(|[x, y, _]| x + y, Nothing, |g, _, _| Ok(g.alias())).on_each_part(&table::Add);
    SUB "sub" = F::new(|[x, y, _]| x - y, Nothing, |g, _, i| if i == 0 { Ok(g.alias()) } else { g.neg() })
        .on_each_part(&table::Sub);
    NEG "neg" = F::new(|[x, ..]| -x, Nothing, |g, _, _| g.neg()).on_each_part(&table::Neg);
    MUL "mul" = F::new(|[x, y, _]| x * y, Inputs, |g, saved, i| mul_conj(g, &saved[1 - i]))
        .fast_path(ComplexMap::Mul);
    MUL_CONJ = F::new(|[x, y, _]| x.mul_conj(y), Inputs, |g, saved, i| match i {
        0 => g.mul(&saved[1]),
        _ => mul_conj(&saved[0], g),
    })
    .fast_path(ComplexMap::MulConj);
    DIV "div" = F::new(|[x, y, _]| x / y, Both, |g, saved, i| match i {
        0 => g.div(saved[1].conj()?),
        _ => mul_conj(g, &saved[2].div(&saved[1])?)?.neg(),
    });
    SCALE = F::new(|[x, y, _]| x.scale(y.re), Inputs, |g, saved, i| match i {
        0 => g.scale(&saved[1]),
        _ => mul_conj(g, &saved[0])?.real(),
    })
    .on_each_part(&table::Mul)
    .fast_path(ComplexMap::Scale);
    UNSCALE = F::new(|[x, y, _]| x.unscale(y.re), Both, |g, saved, i| match i {
        0 => g.unscale(&saved[1]),
        _ => mul_conj(g, &saved[2])?.real()?.div(&saved[1])?.neg(),
    })
    .on_each_part(&table::Div);
    ADD_SCALED "add_scaled" = F::new(|[x, y, alpha]| x + alpha * y, Inputs, scaled_gradient);
    SUB_SCALED "sub_scaled" = F::new(|[x, y, alpha]| x - alpha * y, Inputs, |g, saved, i| match i {
        0 => Ok(g.alias()),
        _ => scaled_gradient(g, saved, i)?.neg(),
    });
    LERP "lerp" = F::new(lerp, Inputs, |g, saved, i| match i {
        0 => mul_conj(g, &(1 - &saved[2])?),
        1 => mul_conj(g, &saved[2]),
        _ => mul_conj(g, &saved[1].sub(&saved[0])?),
    });
    WHERE "where_cond" = F::new(|[mask, x, y]| Parts::select(mask.re, x, y), Inputs, |g, saved, i| match i {
        1 => saved[0].where_cond(g, 0),
        _ => saved[0].where_cond(0, g),
    });

    CONJ = F::new(|[x, ..]| x.conj(), Nothing, |g, _, _| g.conj()).fast_path(ComplexMap::Conj);
    TIMES_I = F::new(|[x, ..]| x.times_i(), Nothing, |g, _, _| times_i(g)?.neg());
    COMPLEX = F::new(|[x, y, _]| Parts::new(x.re, y.re), Nothing, |g, _, i| if i == 0 { g.real() } else { g.imag() });
    POLAR = F::new(|[abs, angle, _]| Parts::polar(abs.re, angle.re), Both, |g, saved, i| match i {
        0 => mul_conj(g, &DynTensor::polar(&saved[1].new_ones(&[])?, &saved[1])?)?.real(),
        _ => mul_conj(g, &saved[2])?.imag(),
    });
    ABS "abs" = F::new(|[x, ..]| Parts::real(x.abs()), Inputs, |g, saved, _| saved[0].sgn()?.scale(g))
        .yielding(Yields::Real);
    ANGLE = F::new(|[x, ..]| Parts::real(x.angle()), Inputs, |g, saved, _| angle_gradient(g, &saved[0]))
        .yielding(Yields::Real);
    SGN = F::new(|[x, ..]| x.sgn(), Both, |g, saved, _| angle_gradient(&mul_conj(g, &saved[1])?.imag()?, &saved[0]));

    POW "pow" = F::new(|[x, y, _]| x.pow(y), Both, pow_gradient);
    SQUARE "square" = F::holomorphic(|[x, ..]| x * x, Inputs, |x| x * 2);
    CUBE = F::holomorphic(|[x, ..]| x * x * x, Inputs, |x| x.square()? * 3);
    RECIPROCAL "reciprocal" = F::holomorphic(|[x, ..]| Parts::one() / x, Output, |out| out.square()?.neg());
    SQRT "sqrt" = F::holomorphic(|[x, ..]| x.sqrt(), Output, |out| 0.5 / out);
    RSQRT "rsqrt" = F::holomorphic(|[x, ..]| Parts::one() / x.sqrt(), Output, |out| out.pow(3)? * -0.5);
    EXP "exp" = F::holomorphic(|[x, ..]| x.exp(), Output, |out| Ok(out.alias()));
    EXP2 "exp2" = F::holomorphic(|[x, ..]| Parts::polar(x.re.exp2(), x.im * Symbol::of(LN_2)), Output, |out| out * LN_2);
    EXPM1 "expm1" = F::holomorphic(|[x, ..]| x.expm1(), Inputs, DynTensor::exp);
    LOG "log" = F::holomorphic(|[x, ..]| x.log(), Inputs, DynTensor::reciprocal);
    LOG2 "log2" = F::holomorphic(|[x, ..]| x.log().scale(Symbol::of(LOG2_E)), Inputs, |x| LOG2_E / x);
    LOG10 "log10" = F::holomorphic(|[x, ..]| x.log().unscale(Symbol::of(LN_10)), Inputs, |x| LOG10_E / x);
    LOG1P "log1p" = F::holomorphic(|[x, ..]| x.log1p(), Inputs, |x| 1 / (x + 1)?);
    SIGMOID "sigmoid" = F::holomorphic(|[x, ..]| x.sigmoid(), Output, |out| (1 - out)? * out);

    SIN "sin" = F::holomorphic(|[x, ..]| x.times_i().sinh().over_i(), Inputs, DynTensor::cos);
    COS "cos" = F::holomorphic(|[x, ..]| x.times_i().cosh(), Inputs, |x| x.sin()?.neg());
    TAN "tan" = F::holomorphic(|[x, ..]| x.times_i().tanh().over_i(), Output, |out| out.square()? + 1);
    SINH "sinh" = F::holomorphic(|[x, ..]| x.sinh(), Inputs, DynTensor::cosh);
    COSH "cosh" = F::holomorphic(|[x, ..]| x.cosh(), Inputs, DynTensor::sinh);
    TANH "tanh" = F::holomorphic(|[x, ..]| x.tanh(), Output, |out| 1 - out.square()?);
    // The derivatives of these come from the result, so that on a branch cut they are those of its side.
    ASIN "asin" = F::holomorphic(|[x, ..]| x.asin(), Output, |out| 1 / out.cos()?);
    ACOS "acos" = F::holomorphic(|[x, ..]| x.acos(), Output, |out| -1 / out.sin()?);
    ASINH "asinh" = F::holomorphic(|[x, ..]| x.times_i().asin().over_i(), Output, |out| 1 / out.cosh()?);
    ACOSH "acosh" = F::holomorphic(|[x, ..]| x.acosh(), Output, |out| 1 / out.sinh()?);
    ATAN "atan" = F::holomorphic(|[x, ..]| x.times_i().atanh().over_i(), Inputs, |x| 1 / (x.square()? + 1)?);
    ATANH "atanh" = F::holomorphic(|[x, ..]| x.atanh(), Inputs, |x| 1 / (1 - x.square()?)?);

    EQ "eq" = F::predicate(|[x, y, _]| Parts::real(x.equals(y)));
    NE "ne" = F::predicate(|[x, y, _]| Parts::real(!x.equals(y)));
    AND "logical_and" = F::predicate(|[x, y, _]| Parts::real(!(x.is_zero() | y.is_zero())));
    OR "logical_or" = F::predicate(|[x, y, _]| Parts::real(!(x.is_zero() & y.is_zero())));
    XOR "logical_xor" = F::predicate(|[x, y, _]| Parts::real(x.is_zero() ^ y.is_zero()));
    NOT "logical_not" = F::predicate(|[x, ..]| Parts::real(x.is_zero()));
    IS_NAN "isnan" = F::predicate(|[x, ..]| Parts::real(x.is_nan()));
    IS_INF "isinf" = F::predicate(|[x, ..]| Parts::real(x.is_infinite()));
    IS_FINITE "isfinite" = F::predicate(|[x, ..]| Parts::real(!(x.is_nan() | x.is_infinite())));
}

/// It counts from the nearer end, so that both are exact.
fn lerp([start, end, weight]: [Parts; MAX_ARITY]) -> Parts {
    let near_start = weight.abs().less(Symbol::of(0.5));
    Parts::select(near_start, start, end) + Parts::select(near_start, weight, weight.plus(-1.0)) * (end - start)
}

fn scaled_gradient(g: &DynTensor, saved: &[DynTensor], operand: usize) -> Result<DynTensor> {
    if operand == 0 { Ok(g.alias()) } else { mul_conj(g, &saved[3 - operand]) }
}

/// The gradient of `z`, given the real one of its angle. It is 0 at 0.
fn angle_gradient(g: &DynTensor, z: &DynTensor) -> Result<DynTensor> {
    let abs = z.abs()?;
    times_i(&z.sgn()?)?.scale(&g.div(abs.masked_fill(&abs.eq(0)?, 1)?)?)
}

/// As in PyTorch, an exponent of 0 gives the base no gradient, and a base of 0 gives the exponent none.
fn pow_gradient(g: &DynTensor, saved: &[DynTensor], operand: usize) -> Result<DynTensor> {
    let [base, exponent, power] = saved else { unreachable!("it saves both operands and the result") };
    let derivative = match operand {
        0 => base.pow((exponent - 1)?.masked_fill(&exponent.eq(0)?.logical_and(base.eq(0)?)?, 0)?)? * exponent,
        _ => base.masked_fill(&base.eq(0)?, 1)?.log()? * power,
    };
    mul_conj(g, &derivative?)
}
