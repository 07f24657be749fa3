//! The families of calls. Each draws arguments, writes the typed call, and makes the untyped one.

use tenshape::{Index, Result, prelude::*};

use super::{
    Case,
    draw::{Draw, MAX_COMPUTED, index_of, volume},
};

/// Gives `None` to pass over arguments that would take too much memory, or that only run time can judge.
type Family = fn(&mut Draw) -> Option<Case>;

pub const FAMILIES: &[Family] = &[
    broadcast,
    in_place,
    matmul,
    strict_product,
    view,
    view,
    flatten,
    unflatten,
    reduce,
    reduce_several,
    one_shape,
    permute,
    expand,
    repeat,
    slice,
    slice,
    assign,
    narrow,
    cat,
    stack,
    split,
    chunk,
    topk,
    diagonal,
    pad,
    indexed,
    einsum,
    rearrange,
];

/// A tensor of any size in no memory.
fn operand(shape: &[usize]) -> DynTensor {
    zeros![].into_dyn().expand(&signed(shape)).unwrap()
}

fn signed(sizes: &[usize]) -> Vec<isize> {
    sizes.iter().map(|&size| size as isize).collect()
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

fn case<const N: usize>(
    shapes: [&[usize]; N],
    call: String,
    run: impl FnOnce([DynTensor; N]) -> Result<DynTensor>,
) -> Option<Case> {
    let shape = run(shapes.map(operand)).ok().map(|result| result.size().to_vec());
    Some(Case { operands: shapes.map(<[usize]>::to_vec).into(), call, shape, may_need_build: false })
}

/// For the calls that the types refuse on purpose, though `DynTensor` takes them.
fn refused_if(stricter: bool, case: Option<Case>) -> Option<Case> {
    case.map(|case| Case { shape: case.shape.filter(|_| !stricter), ..case })
}

fn broadcast(draw: &mut Draw) -> Option<Case> {
    let whole = draw.shape();
    case([&draw.stretching_to(&whole), &draw.stretching_to(&whole)], "a + b".into(), |[a, b]| a + b)
}

fn in_place(draw: &mut Draw) -> Option<Case> {
    let whole = draw.shape();
    let target = if draw.one_in(2) { draw.stretching_to(&whole) } else { whole.clone() };
    // The call's value is the target, which a failure does not withhold; so a refused call stands alone.
    let case = case([&target, &draw.stretching_to(&whole)], "{ a *= b; a }".into(), |[mut a, b]| a.mul_(b).cloned())?;
    Some(alone_if_refused(case, "a *= b"))
}

fn alone_if_refused(case: Case, statement: &str) -> Case {
    if case.shape.is_some() { case } else { Case { call: format!("{{ {statement}; todo!() }}"), ..case } }
}

fn matmul(draw: &mut Draw) -> Option<Case> {
    let rank = 3 + draw.below(7);
    let sizes = draw.shape_of_rank(rank);
    let (&[m, k, n], batch) = sizes.split_first_chunk()?;
    let mut side = |matrix: [usize; 2]| match draw.below(6) {
        0 => draw.like(&[k]),
        _ => [draw.stretching_to(batch), draw.like(&matrix)].concat(),
    };
    case([&side([m, k]), &side([k, n])], "a.matmul(&b)".into(), |[a, b]| a.matmul(&b))
}

fn strict_product(draw: &mut Draw) -> Option<Case> {
    let [b, m, k, n] = draw.shape_of_rank(4).try_into().ok()?;
    type Product = fn(&DynTensor, &DynTensor) -> Result<DynTensor>;
    let (name, left, right, run): (_, &[usize], &[usize], Product) = match draw.below(5) {
        0 => ("mm", &[m, k], &[k, n], DynTensor::mm),
        1 => ("bmm", &[b, m, k], &[b, k, n], DynTensor::bmm),
        2 => ("mv", &[m, k], &[k], DynTensor::mv),
        3 => ("dot", &[k], &[k], DynTensor::dot),
        _ => ("outer", &[m], &[n], DynTensor::outer),
    };
    case([&draw.like(left), &draw.like(right)], format!("a.{name}(&b)"), |[a, b]| run(&a, &b))
}

fn regrouped(draw: &mut Draw, count: usize) -> Vec<isize> {
    let mut sizes = signed(&draw.factors_of(count));
    if !sizes.is_empty() && !draw.one_in(3) {
        let hole = draw.below(sizes.len());
        sizes[hole] = -1;
    }
    sizes
}

fn view(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let sizes = regrouped(draw, shape.iter().product());
    case([&shape], format!("view!(a, {})", listed(&sizes)), |[a]| a.view(&sizes))
}

fn flatten(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let (start, end) = (draw.axis(&shape).0, draw.axis(&shape).0);
    case([&shape], format!("a.flatten::<{start}, {end}>()"), |[a]| a.flatten(start, end))
}

fn unflatten(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let (dim, size) = draw.axis(&shape);
    let sizes = regrouped(draw, size);
    case([&shape], format!("unflatten!(a, {dim}, {sizes:?})"), |[a]| a.unflatten(dim, &sizes))
}

/// Marks a call that, if it is wrong, may pass `cargo check` and be stopped by `cargo build`.
fn built_if(may_need_build: bool, case: Option<Case>) -> Option<Case> {
    case.map(|case| Case { may_need_build, ..case })
}

fn reduce(draw: &mut Draw) -> Option<Case> {
    let shape = draw.shape();
    let (dim, size) = draw.axis(&shape);
    match draw.below(4) {
        0 => case([&shape], format!("a.sum_dim::<{dim}>()"), |[a]| a.sum_dim(dim)),
        1 => case([&shape], format!("a.mean_keepdim::<{dim}>()"), |[a]| a.mean_keepdim(dim)),
        2 => built_if(size == 0, case([&shape], format!("a.max_dim::<{dim}>().0"), |[a]| Ok(a.max_dim(dim)?.0))),
        _ => built_if(true, case([&shape], "a.amin()".into(), |[a]| a.amin())),
    }
}

fn reduce_several(draw: &mut Draw) -> Option<Case> {
    let (shape, keepdim) = (draw.shape(), draw.one_in(2));
    let dims = Vec::from_iter((0..=draw.below(3)).map(|_| draw.axis(&shape).0));
    let call = format!("a.sum_dims(axes![{}{}])", listed(&dims), if keepdim { "; keepdim" } else { "" });
    case([&shape], call, |[a]| a.sum_dims(&dims, keepdim))
}

fn one_shape(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let ((first, size), (second, _)) = (draw.axis(&shape), draw.axis(&shape));
    match draw.below(6) {
        0 => case([&shape], format!("a.transpose::<{first}, {second}>()"), |[a]| a.transpose(first, second)),
        1 => case([&shape], format!("a.movedim::<{first}, {second}>()"), |[a]| a.movedim(&[first], &[second])),
        2 => case([&shape], format!("a.unsqueeze::<{first}>()"), |[a]| a.unsqueeze(first)),
        3 => refused_if(size != 1, case([&shape], format!("a.squeeze::<{first}>()"), |[a]| a.squeeze(first))),
        4 => case([&shape], "a.squeeze_all()".into(), |[a]| a.squeeze_all()),
        _ => case([&shape], "a.t()".into(), |[a]| a.t()),
    }
}

fn permute(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let order = draw.shuffled(Vec::from_iter(0..shape.len()));
    let order = draw.like(&order);
    let order = Vec::from_iter(signed(&order).iter().map(|axis| axis - draw.pick(&[0, shape.len() as isize])));
    case([&shape], format!("permute!(a, {})", listed(&order)), |[a]| a.permute(&order))
}

fn expand(draw: &mut Draw) -> Option<Case> {
    let whole = draw.vast_shape();
    let sizes = Vec::from_iter(signed(&whole).iter().map(|&size| if draw.one_in(5) { -1 } else { size }));
    case([&draw.stretching_to(&whole)], format!("expand!(a, {})", listed(&sizes)), |[a]| a.expand(&sizes))
}

fn repeat(draw: &mut Draw) -> Option<Case> {
    let shape = draw.shape();
    let counts = Vec::from_iter((0..draw.near(shape.len())).map(|_| draw.pick(&[0, 1, 1, 1, 2, 3])));
    (volume(&counts) <= 50).then_some(())?;
    case([&shape], format!("repeat!(a, {})", listed(&counts)), |[a]| a.repeat(&counts))
}

/// Indices for a shape, as written and as values.
fn indices(draw: &mut Draw, shape: &[usize]) -> (String, Vec<Index>) {
    let count = draw.below(shape.len().min(3) + 1) + usize::from(draw.one_in(10));
    let before = if draw.one_in(3) { draw.below(count + 1) } else { count };
    let mut items = Vec::new();
    for place in 0..count {
        let axis = if place < before { place as isize } else { place as isize - count as isize };
        let size = index_of(axis, shape).map_or(1, |index| shape[index]);
        items.extend((place == before).then(|| ("...".to_owned(), Index::Ellipsis)));
        items.extend(draw.one_in(8).then(|| ("None".to_owned(), Index::NewAxis)));
        if draw.one_in(3) {
            let at = draw.place(size);
            items.push((at.to_string(), Index::At(at)));
            continue;
        }
        let [start, end] = [(); 2].map(|()| (!draw.one_in(2)).then(|| draw.place(size + 1)));
        let (step, inclusive) = (draw.pick(&[1, 1, 1, 2, 3, 1000]), end.is_some() && draw.one_in(4));
        let [from, to] = [start, end].map(listed);
        let end = if inclusive { end.map(|last| last + 1).filter(|&end| end != 0) } else { end };
        items.push((
            format!("{from}..{}{to};{step}", if inclusive { "=" } else { "" }),
            Index::Range { start, end, step },
        ));
    }
    let (written, values): (Vec<_>, _) = items.into_iter().unzip();
    (listed(written), values)
}

fn slice(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let (written, indices) = indices(draw, &shape);
    case([&shape], format!("slice!(a[{written}])"), |[a]| a.slice(&indices))
}

fn assign(draw: &mut Draw) -> Option<Case> {
    let shape = draw.shape();
    let (written, indices) = indices(draw, &shape);
    let mut value = draw.stretching_to(operand(&shape).slice(&indices).ok()?.size());
    if value.len() < 8 && draw.one_in(4) {
        value.insert(0, draw.near(1));
    }
    let statement = format!("slice!(a[{written}] = b)");
    let case =
        case([&shape, &value], format!("{{ {statement}; a }}"), |[mut a, b]| a.slice_assign(&indices, b).cloned())?;
    Some(alone_if_refused(case, &statement))
}

fn narrow(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let (dim, size) = draw.axis(&shape);
    let start = draw.place(size + 1);
    let length = draw.near(if start < 0 { start.unsigned_abs() } else { size.saturating_sub(start as usize) });
    case([&shape], format!("narrow!(a, {dim}, {start}, {length})"), |[a]| a.narrow(dim, start, length))
}

fn cat(draw: &mut Draw) -> Option<Case> {
    // With an empty axis, the others can be of any size.
    let first = if draw.one_in(2) { vec![0, draw.size()] } else { draw.shape() };
    let (dim, _) = draw.axis(&first);
    let [second, third] = [(); 2].map(|()| {
        let mut other = first.clone();
        if let Some(index) = index_of(dim, &first) {
            other[index] = draw.size();
        }
        if first.len() > 1 && draw.one_in(12) { vec![0] } else { draw.like(&other) }
    });
    let fits = |shape: &&Vec<usize>| {
        shape
            .iter()
            .try_fold(1, |count: usize, &size| count.checked_mul(size))
            .is_some_and(|count| count <= MAX_COMPUTED)
            && volume(shape) < 1 << 46
    };
    [&first, &second, &third].iter().all(fits).then_some(())?;
    let [a, b] = if draw.one_in(2) { [first, second] } else { [second, first] };
    case([&a, &b, &third], format!("cat!([a, b, c], dim = {dim})"), |parts| DynTensor::cat(&parts, dim))
}

fn stack(draw: &mut Draw) -> Option<Case> {
    let shape = draw.shape();
    let dim = draw.place(shape.len() + 1);
    case([&shape, &draw.like(&shape)], format!("stack!([a, b], dim = {dim})"), |parts| DynTensor::stack(&parts, dim))
}

fn split(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let (dim, size) = draw.axis(&shape);
    let first = draw.below(size + 1);
    let sizes = [first, draw.near(size - first)];
    case([&shape], format!("split!(a, {sizes:?}, dim = {dim}).1"), |[a]| Ok(a.split_with_sizes(&sizes, dim)?.remove(1)))
}

fn chunk(draw: &mut Draw) -> Option<Case> {
    let (shape, count) = (draw.vast_shape(), draw.below(5));
    let (dim, size) = draw.axis(&shape);
    let call = format!("chunk!(a, {count}, dim = {dim})[0].clone()");
    refused_if(!size.is_multiple_of(count), case([&shape], call, |[a]| Ok(a.chunk(count, dim)?.remove(0))))
}

fn topk(draw: &mut Draw) -> Option<Case> {
    let shape = draw.shape();
    let (dim, size) = draw.axis(&shape);
    let k = draw.pick(&[size / 2, size, size + 1]);
    case([&shape], format!("topk!(a, {k}, dim = {dim}).0"), |[a]| Ok(a.topk(k, dim, true)?.0))
}

fn diagonal(draw: &mut Draw) -> Option<Case> {
    let shape = draw.vast_shape();
    let ((first, size), (second, _)) = (draw.axis(&shape), draw.axis(&shape));
    let offset = draw.place(size);
    case([&shape], format!("diagonal!(a, {offset}, {first}, {second})"), |[a]| a.diagonal(offset, first, second))
}

fn pad(draw: &mut Draw) -> Option<Case> {
    let shape = draw.shape();
    let amounts = Vec::from_iter((0..2 * draw.below(3)).map(|_| draw.pick(&[-2, -1, 0, 0, 1, 2])));
    case([&shape], format!("constant_pad_nd!(a, {amounts:?})"), |[a]| a.constant_pad_nd(&amounts, 0))
}

fn indexed(draw: &mut Draw) -> Option<Case> {
    let shape = draw.shape();
    let (dim, _) = draw.axis(&shape);
    let (rank, selects) = (draw.near(1), draw.one_in(2));
    let index = if selects { vec![draw.pick(&[1, 3]); rank] } else { draw.like(&shape) };
    let name = if selects { "index_select" } else { "gather" };
    let call = case([&shape, &index], format!("a.{name}::<{dim}>(&b.to_dtype::<i64>())"), |[a, b]| {
        (if selects { DynTensor::index_select } else { DynTensor::gather })(&a, dim, &b.to_dtype(DType::I64)?)
    });
    // PyTorch skips its checks on an empty index, and the types do not.
    let is_larger = |axis: usize| Some(axis) != index_of(dim, &shape) && index[axis] > shape[axis];
    let is_misfit = index.len().max(1) != shape.len().max(1) || (0..index.len().min(shape.len())).any(is_larger);
    built_if(shape.iter().any(|&size| size == 0 || size > 4096), refused_if(!selects && is_misfit, call))
}

fn einsum(draw: &mut Draw) -> Option<Case> {
    let sizes = draw.shape_of_rank(6);
    let (sizes, batch) = sizes.split_at(4);
    let mut term = || {
        let letters = Vec::from_iter((0..draw.below(4)).map(|_| draw.below(4)));
        let mut shape = Vec::from_iter(letters.iter().map(|&letter| if draw.one_in(8) { 1 } else { sizes[letter] }));
        let mut text = String::from_iter(letters.iter().map(|&letter| b"ijkl"[letter] as char));
        if draw.one_in(3) {
            (text, shape) = (format!("...{text}"), [draw.stretching_to(batch), shape].concat());
        }
        (text, if draw.one_in(2) { draw.like(&shape) } else { shape })
    };
    let ((left, a), (right, b)) = (term(), term());
    let mut output = Vec::from_iter("ijkl".split("").filter(|letter| format!("{left}{right}").contains(letter)));
    output.push("...");
    let output = draw.shuffled(output).into_iter().filter(|_| draw.one_in(2)).collect::<String>();
    let equation = if draw.one_in(4) { format!("{left},{right}") } else { format!("{left},{right}->{output}") };
    (volume(&a).max(volume(&b)) <= 50 * MAX_COMPUTED).then_some(())?;
    case([&a, &b], format!("einsum!({equation:?}, a, b)"), |[a, b]| DynTensor::einsum(&equation, &[&a, &b]))
}

fn rearrange(draw: &mut Draw) -> Option<Case> {
    let [p, q, r, s] = draw.shape_of_rank(4).try_into().ok()?;
    let (pattern, shape, given): (_, &[usize], &[(&str, usize)]) = match draw.below(6) {
        0 => ("p (q r) s -> q s (p r)", &[p, q * r, s], &[("q", q)]),
        1 => ("(p q r) s -> p (s r) q", &[p * q * r, s], &[("p", p), ("r", r)]),
        2 => ("p ... (r s) -> s (...) p r", &[p, q, r * s], &[("r", r), ("s", s)]),
        3 => ("... 1 q -> q 1 ...", &[p, r, 1, q], &[]),
        4 => ("p q r s -> (s p) () (r q)", &[p, q, r, s], &[("r", r)]),
        _ => ("... -> 1 ... 1", &[p, q, r, s, 1, 1, 1][..4 + draw.below(4)], &[]),
    };
    let call =
        format!("rearrange!(a, {pattern:?}, {})", listed(given.iter().map(|(name, size)| format!("{name} = {size}"))));
    case([&draw.like(shape)], call, |[a]| a.rearrange(pattern, given))
}
